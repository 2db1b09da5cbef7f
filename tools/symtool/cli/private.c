#include "cli/private.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define NO_ID ((id_t)-1) /* which fchown() takes for "leave it" */

/* `sudo -u USER` sets these variables too, but only root can give a file away. */
static id_t sudo_id(const char *variable)
{
    const char *text = geteuid() ? NULL : secure_getenv(variable);
    if (!text || !isdigit((unsigned char)*text))
        return NO_ID;
    char *end;
    unsigned long long id = strtoull(text, &end, 10);
    return *end || id >= NO_ID ? NO_ID : (id_t)id;
}

uid_t private_owner(void)
{
    id_t caller = sudo_id("SUDO_UID");
    return caller == NO_ID ? geteuid() : caller;
}

void private_claim(int fd)
{
    struct stat status;
    if (fstat(fd, &status))
        return;
    fchmod(fd, S_ISDIR(status.st_mode) ? 0700 : 0600);
    id_t caller = sudo_id("SUDO_UID");
    if (caller != NO_ID)
        (void)!fchown(fd, caller, sudo_id("SUDO_GID"));
}

int private_create(int directory, const char *path)
{
    int fd = openat(directory, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0)
        private_claim(fd);
    return fd;
}
