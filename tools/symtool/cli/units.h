/* Times and sizes as people write them. Each is false if the text is not one. */
#ifndef SYMTOOL_CLI_UNITS_H
#define SYMTOOL_CLI_UNITS_H

#include <libsym/kit/clock.h>
#include <stdbool.h>

#define LATEST_MS UINT64_C(9000000000000) /* in 2255; as nanoseconds, it fits in 63 bits */

static inline uint64_t now_ms(void)
{
    return sym_clock_ns(CLOCK_REALTIME) / SYM_MILLISECOND_NS;
}

/* "4096", "64K", "500M", "1.5G" or "1T", in powers of 1024. "MB" and "MiB" are "M". */
bool parse_size(const char *text, uint64_t *bytes);
/* Milliseconds since 1970, "now" or "now-15m". */
bool parse_moment(const char *text, uint64_t now, uint64_t *ms);

#endif
