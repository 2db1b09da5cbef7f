#include "cli/units.h"

#include "cli/options.h"

#include <ctype.h>
#include <libsym/kit/text.h>
#include <libsym/kit/vector.h>

bool parse_size(const char *text, uint64_t *bytes)
{
    static const char letters[] = "KMGT";
    char *unit;
    double value = strtod(text, &unit);
    if (unit == text || unit != text + strspn(text, "0123456789."))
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
    double ago = 0;
    if (!strcmp(text, "now") ||
        (sym_starts_with(text, "now-") && options_parse_seconds(text + 4, &ago))) {
        *ms = now - SYM_MIN((uint64_t)(ago * 1000), now);
        return true;
    }
    char *end;
    *ms = strtoull(text, &end, 10);
    return isdigit((unsigned char)*text) && !*end && *ms <= LATEST_MS;
}
