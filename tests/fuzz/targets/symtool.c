/* symtool's readers, through its commands, so that what they accept reaches the outputs too. */
#include "targets/channels.h"

#include "cli/command.h"
#include "formats/symrec/layout.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <unistd.h>
#include <zstd.h>

#define MAX_ARGUMENTS 24
#define MAX_RECORDS (1U << 16)

extern const struct command dump_command, report_command, resolve_command;
extern const struct command addr2line_command, llvm_symbolizer_command;

/* Each context loads the plugins, and libFuzzer can't lose code that it has seen. */
__attribute__((constructor)) static void pin_plugins(void)
{
    glob_t found;
    REQUIRE(!glob(PLUGIN_DIR "/*.so", 0, NULL, &found));
    for (size_t i = 0; i < found.gl_pathc; i++)
        REQUIRE(dlopen(found.gl_pathv[i], RTLD_NOW | RTLD_NODELETE));
    globfree(&found);
}

/* The size picks the format, which leaves the input a file that symtool itself can be given. */
static bool run_command(const struct command *command, size_t size, const char *const *words)
{
    static const char *const formats[] = {"json", "text",       "folded", "table", "pprof",
                                          "svg",  "speedscope", "symrec", "html",  "otlp"};
    char kallsyms[PATH_MAX];
    snprintf(kallsyms, sizeof kallsyms, "%s/kallsyms", fuzz_root);
    const char *argv[MAX_ARGUMENTS] = {
        command->name, "--no-cache", "--sysroot", fuzz_root,
        "--kallsyms",  kallsyms,     "-f",        formats[size % SYM_COUNT(formats)]};
    int argc = 0;
    while (argv[argc])
        argc++;
    while (*words)
        argv[argc++] = *words++;
    return command->run(command, argc, (char **)argv) == STATUS_OK;
}

static bool run_report(const uint8_t *data, size_t size)
{
    return run_command(&report_command, size, (const char *[]){fuzz_file(data, size), NULL});
}

/* Only the text format copies the lines, so half of the runs have it. A third have -e, without
 * which an address that names no file goes no further. */
static bool run_resolve(const uint8_t *data, size_t size)
{
    const char *words[4] = {fuzz_file(data, size)}, **next = words + 1;
    if (size % 2)
        *next++ = "-ftext";
    if (size / 2 % 3 == 0)
        *next = "-e/lib/sample.so";
    return run_command(&resolve_command, size, words);
}

/* A tracer's file, for a recording that stays the same. */
static bool run_spans(const uint8_t *data, size_t size)
{
    return run_command(&report_command, size,
                       (const char *[]){fuzz_path("/dated.symrec"), "--spans",
                                        fuzz_file(data, size), size % 2 ? "--span=*" : NULL, NULL});
}

static bool run_core(const uint8_t *data, size_t size)
{
    return run_command(&dump_command, size,
                       (const char *[]){"--core", fuzz_file(data, size), NULL});
}

/* The input is the requests. They name files from the folder of the sample library. */
static bool run_stand_in(const struct command *command, const uint8_t *data, size_t size,
                         const char *flags, const char *more)
{
    const char *argv[] = {command->name, flags, more, NULL};
    int input = open(fuzz_file(data, size), O_RDONLY), here = open(".", O_PATH);
    REQUIRE(dup2(input, STDIN_FILENO) == STDIN_FILENO && !chdir(fuzz_path("/lib")));
    int status = command->run(command, 3, (char **)argv);
    REQUIRE(!fchdir(here));
    close(input);
    close(here);
    return status == STATUS_OK;
}

static bool run_addr2line(const uint8_t *data, size_t size)
{
    return run_stand_in(&addr2line_command, data, size, size % 2 ? "-aifCe" : "-pse", "sample.so");
}

static bool run_llvm_symbolizer(const uint8_t *data, size_t size)
{
    static const char *const flags[] = {"--output-style=JSON", "--verbose", "--output-style=GNU"};
    return run_stand_in(&llvm_symbolizer_command, data, size, flags[size % SYM_COUNT(flags)],
                        "--no-debuginfod");
}

/* For formats with offsets or lengths, which most insertions would break. */
static size_t mutate_binary(uint8_t *data, size_t size, size_t capacity, uint64_t random)
{
    if (!fuzz_below(&random, 4))
        return fuzz_mutate(data, size, capacity);
    fuzz_mutate_in_place(data, size, &random);
    return size;
}

static bool pick_chunk(const uint8_t *data, size_t size, uint64_t *random, size_t *offset,
                       struct chunk_header *picked)
{
    size_t count = 0;
    struct chunk_header header;
    for (size_t at = 0; at < size; at++) {
        if (chunk_header_read(data + at, size - at, &header) &&
            header.stored_size <= size - at - sizeof header && !fuzz_below(random, ++count)) {
            *offset = at;
            *picked = header;
        }
    }
    return count;
}

/* Changes one chunk's records or header, and then makes its checksums right again. */
static size_t mutate_symrec(uint8_t *data, size_t size, size_t capacity, uint64_t random)
{
    static uint8_t records[MAX_RECORDS], stored[ZSTD_COMPRESSBOUND(MAX_RECORDS)];
    struct chunk_header header;
    size_t at = 0;
    if (!fuzz_below(&random, 16) || !pick_chunk(data, size, &random, &at, &header))
        return fuzz_mutate(data, size, capacity);
    size_t start = at + sizeof header, end = start + header.stored_size;
    size_t length = ZSTD_decompress(records, sizeof records, data + start, header.stored_size);
    if (ZSTD_isError(length))
        return fuzz_mutate(data, size, capacity);
    length = mutate_binary(records, length, SYM_MIN(length + 64, sizeof records), random);
    size_t stored_size = ZSTD_compress(stored, sizeof stored, records, length, 1);
    if (ZSTD_isError(stored_size) || start + stored_size + (size - end) > capacity)
        return size;
    header.size = (uint32_t)length;
    if (!fuzz_below(&random, 8))
        fuzz_mutate_in_place((uint8_t *)&header, sizeof header, &random);
    header.stored_size = (uint32_t)stored_size;
    chunk_header_seal(&header, stored);
    memmove(data + start + stored_size, data + end, size - end);
    memcpy(data + at, &header, sizeof header);
    memcpy(data + start, stored, stored_size);
    return start + stored_size + (size - end);
}

/* Those that `report` reads differ in their seeds. */
const struct fuzz_target fuzz_targets[] = {
    {"text", run_resolve},
    {"raw-dump", run_report},
    {"printed-stacks", run_report},
    {"json-profiles", run_report},
    {"address-profiles", run_report},
    {"perf-data", run_report, mutate_binary},
    {"pprof", run_report, mutate_binary},
    {"otlp", run_report, mutate_binary},
    {"symrec", run_report, mutate_symrec},
    {"core", run_core, mutate_binary},
    {"spans", run_spans},
    {"addr2line", run_addr2line},
    {"llvm-symbolizer", run_llvm_symbolizer},
    {"control", run_control},
    {"request", run_request},
    {0},
};
