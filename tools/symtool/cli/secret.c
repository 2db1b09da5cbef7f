#include "cli/secret.h"

#include <ctype.h>
#include <errno.h>
#include <libsym/kit/text.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

const char *secret_read(const char *path, char secret[static SECRET_SIZE])
{
    FILE *file = fopen(path, "re");
    if (!file)
        return strerror(errno);
    size_t length = fread(secret, 1, SECRET_SIZE, file);
    int error = ferror(file) ? errno : 0;
    fclose(file);
    if (error)
        return strerror(error);
    if (length == SECRET_SIZE)
        return "it is too long";
    while (length && isspace((unsigned char)secret[length - 1]))
        length--;
    secret[length] = '\0';
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)secret[i] < ' ')
            return "it is not one line of text";
    if (length && sym_starts_with(secret, BYTE_ORDER_MARK))
        memmove(secret, secret + strlen(BYTE_ORDER_MARK), length + 1 - strlen(BYTE_ORDER_MARK));
    return *secret ? NULL : "it is empty";
}

bool is_visible_ascii(const char *text)
{
    while (*text > ' ' && *text <= '~')
        text++;
    return !*text;
}
