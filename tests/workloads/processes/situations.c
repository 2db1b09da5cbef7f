/* Processes that are hard to name. Usage: situations MODE ARGUMENT...
 *
 *   load LIB            runs the library for ever
 *   jail DIR LIB        the same, after chroot
 *   once LIB MS         runs it briefly and exits
 *   swap LIB LIB        runs each in turn at one address, from use_first() and use_second()
 *   family LIB LIB      runs the first, forks a child that runs it too, and execs to run the second
 *   numbered LIB PID    runs it briefly in a child that has this PID
 *   orphans LIB         the main thread exits and a worker runs on
 *   jit NAME            runs generated code; unless NAME is "-", writes it to its perf map
 */
#include <dlfcn.h>
#include <linux/sched.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define FOREVER 600000
#define KEPT __attribute__((noinline))

static volatile long sink;

static void ready(const void *address)
{
    printf("READY %p\n", address);
    fflush(stdout);
}

KEPT static void use(const char *path, long milliseconds)
{
    void *library = dlopen(path, RTLD_NOW);
    if (!library) {
        puts(dlerror());
        exit(1);
    }
    void (*work)(long) = (void (*)(long))dlsym(library, "work");
    ready((void *)work);
    work(milliseconds);
    dlclose(library);
}

KEPT static void use_first(const char *path, long milliseconds)
{
    use(path, milliseconds);
    sink += 1;
}

KEPT static void use_second(const char *path, long milliseconds)
{
    use(path, milliseconds);
    sink += 2;
}

KEPT static void *worker(void *path)
{
    use(path, FOREVER);
    return NULL;
}

KEPT static void run_generated(const char *name)
{
#ifdef __aarch64__
    static const unsigned char loop[] = {0, 0, 0, 0x14};
#else
    static const unsigned char loop[] = {0xeb, 0xfe};
#endif
    void *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, loop, sizeof loop);
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = strcmp(name, "-") != 0 ? fopen(path, "w") : NULL;
    if (map) {
        fprintf(map, "%p 10 %s\n", code, name);
        fclose(map);
    }
    ready(code);
    ((void (*)(void))code)();
}

int main(int argc, char **argv)
{
    const char *mode = argc > 2 ? argv[1] : "";
    if (!strcmp(mode, "load")) {
        use(argv[2], FOREVER);
    } else if (!strcmp(mode, "jail") && !chroot(argv[2])) {
        use(argv[3], FOREVER);
    } else if (!strcmp(mode, "once")) {
        use_second(argv[2], strtol(argv[3], NULL, 10));
    } else if (!strcmp(mode, "swap")) {
        for (int i = 0; i < 12; i++) {
            use_first(argv[2], 20);
            use_second(argv[3], 20);
        }
    } else if (!strcmp(mode, "family")) {
        dlopen(argv[2], RTLD_NOW);
        pid_t child = fork();
        use_first(argv[2], 150);
        if (child && waitpid(child, NULL, 0))
            execl(argv[0], argv[0], "once", argv[3], "150", NULL);
    } else if (!strcmp(mode, "numbered")) {
        pid_t pid = (pid_t)strtol(argv[3], NULL, 10);
        struct clone_args arguments = {
            .exit_signal = SIGCHLD, .set_tid = (unsigned long)&pid, .set_tid_size = 1};
        if (syscall(SYS_clone3, &arguments, sizeof arguments))
            return wait(NULL) != pid;
        use(argv[2], 40);
    } else if (!strcmp(mode, "orphans")) {
        pthread_t thread;
        pthread_create(&thread, NULL, worker, argv[2]);
        pthread_exit(NULL);
    } else if (!strcmp(mode, "jit")) {
        run_generated(argv[2]);
    } else {
        return 2;
    }
    return 0;
}
