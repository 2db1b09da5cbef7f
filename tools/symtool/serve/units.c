#include "serve/units.h"

#include <ctype.h>
#include <libsym/kit/text.h>
#include <libsym/kit/vector.h>

/* Returns what follows the number, or NULL. */
static const char *take_number(const char *text, double *value)
{
    char *end;
    *value = strtod(text, &end);
    return end > text && end == text + strspn(text, "0123456789.") ? end : NULL;
}

bool parse_duration(const char *text, uint64_t *ms)
{
    static const struct {
        const char *name;
        double ms;
    } units[] = {{"", 1e3}, {"ms", 1}, {"s", 1e3}, {"m", 60e3}, {"h", 3600e3}, {"d", 86400e3}};
    double value;
    const char *unit = take_number(text, &value);
    for (size_t i = 0; unit && i < SYM_COUNT(units); i++) {
        if (!strcmp(unit, units[i].name) && value * units[i].ms <= (double)LATEST_MS) {
            *ms = (uint64_t)(value * units[i].ms);
            return true;
        }
    }
    return false;
}

bool parse_size(const char *text, uint64_t *bytes)
{
    static const char letters[] = "KMGT";
    double value;
    const char *unit = take_number(text, &value);
    if (!unit)
        return false;
    const char *letter = *unit ? strchr(letters, toupper((unsigned char)*unit)) : NULL;
    if (letter) {
        value *= (double)(UINT64_C(1024) << 10 * (letter - letters));
        unit += sym_starts_with(unit + 1, "iB") ? 2 : 1;
    }
    if ((*unit && strcasecmp(unit, "B") != 0) || value > 1e18)
        return false;
    *bytes = (uint64_t)value;
    return true;
}

bool parse_moment(const char *text, uint64_t now, uint64_t *ms)
{
    uint64_t ago = 0;
    if (!strcmp(text, "now") || (sym_starts_with(text, "now-") && parse_duration(text + 4, &ago))) {
        *ms = now - SYM_MIN(ago, now);
        return true;
    }
    char *end;
    *ms = strtoull(text, &end, 10);
    return isdigit((unsigned char)*text) && !*end && *ms <= LATEST_MS;
}
