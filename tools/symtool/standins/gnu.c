#include "standins/gnu.h"

#include "cli/messages.h"
#include "formats/text/scan.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libsym/kit/text.h>
#include <unistd.h>

struct gnu {
    struct standin *standin;
    const struct gnu_settings *settings;
    uint32_t object;
    bool is_32_bit;
    struct sym_object_symbol section;
};

static bool is_32_bit(const char *path)
{
    unsigned char identity[EI_NIDENT] = {0};
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool was_read = fd >= 0 && read(fd, identity, sizeof identity) > EI_CLASS;
    if (fd >= 0)
        close(fd);
    return was_read && identity[EI_CLASS] == ELFCLASS32;
}

/* What is neither a number nor a symbol counts as 0. A word of hexadecimal letters is a number,
 * unless an offset follows it. */
static bool parse_address(struct gnu *gnu, const char *request, uint64_t *address)
{
    request = skip_blanks(request);
    const char *end = request;
    bool is_number = scan_hex(&end, address);
    if (is_number && (matches(request, "%d") || !*end || (is_blank(*end) && !strchr(end, '+'))))
        return true;
    *address = 0;
    return standin_find_name(gnu->standin, gnu->object, request, address);
}

/* Outside C, a function's plain name says less than its symbol, which has its scope too. */
static bool find_frames(struct gnu *gnu, uint64_t address)
{
    struct standin *standin = gnu->standin;
    struct sym_object_symbol symbol;
    standin_find_sources(standin, gnu->object, address);
    size_t count = standin->sources.count;
    struct sym_source *function = count ? &standin->sources.items[count - 1] : NULL;
    if ((function && (function->linkage_name || !gnu->settings->functions)) ||
        address == UINT64_MAX || !standin_find_symbol(standin, gnu->object, address, &symbol))
        return count;
    if (!function) {
        struct sym_source named = {.name = symbol.first_name, .file.name = symbol.file};
        if (!sym_vector_push(&standin->sources, named))
            standin->error = SYM_ENOMEM;
    } else if (!function->name || sym_starts_with(symbol.first_name, "_Z")) {
        function->linkage_name = symbol.first_name;
    }
    return standin->sources.count;
}

static void write_frame(struct gnu *gnu, const struct sym_source *source, uint32_t discriminator)
{
    const struct gnu_settings *settings = gnu->settings;
    struct writer *out = &gnu->standin->out;
    if (settings->functions) {
        const char *name = source->linkage_name ?: source->name;
        if (name && settings->demangle)
            name = spell_demangled(&gnu->standin->spellings, name, DIALECT_GNU);
        write_escaped(out, name && *name ? name : "??", ESCAPE_TERMINAL);
        write_string(out, settings->pretty ? " at " : "\n");
    }
    char buffer[PATH_MAX];
    const char *path = spell_path(&source->file, DIALECT_GNU,
                                  settings->base_names ? PATH_BASE_NAME : PATH_WHOLE, buffer);
    write_escaped(out, path ?: "??", ESCAPE_TERMINAL);
    write_string(out, source->line ? ":" : ":?");
    if (source->line)
        write_decimal(out, source->line);
    if (source->line && discriminator)
        write_format(out, " (discriminator %" PRIu32 ")", discriminator);
    write_char(out, '\n');
}

static void answer(void *user, const char *request)
{
    struct gnu *gnu = user;
    const struct gnu_settings *settings = gnu->settings;
    struct standin *standin = gnu->standin;
    uint64_t address;
    bool is_valid = parse_address(gnu, request, &address);
    if (gnu->is_32_bit)
        address = (uint32_t)address;
    if (settings->addresses)
        write_format(&standin->out, "0x%0*" PRIx64 "%s", gnu->is_32_bit ? 8 : 16, address,
                     settings->pretty ? ": " : "\n");
    if (!is_valid || (settings->section && address >= gnu->section.length) ||
        !find_frames(gnu, gnu->section.start + address)) {
        write_string(&standin->out, !settings->functions ? "" : settings->pretty ? "?? " : "??\n");
        write_string(&standin->out, "??:0\n");
        return;
    }
    /* GNU repeats the innermost line's discriminator on those of its callers. */
    const struct sym_source *sources = standin->sources.items;
    for (size_t i = 0; i < (settings->inlines ? standin->sources.count : 1); i++) {
        write_string(&standin->out, i && settings->pretty ? " (inlined by) " : "");
        write_frame(gnu, &sources[i], sources[0].discriminator);
    }
}

int gnu_serve(struct standin *standin, const struct gnu_settings *settings, char **requests)
{
    bool is_new;
    struct standin_binary binary = standin_binary(standin, settings->path, NULL, &is_new);
    if (binary.error)
        return message_error("cannot read %s: %s; name the program or library with -e",
                             settings->path, standin_problem(binary.error));
    struct gnu gnu = {standin, settings, binary.object, is_32_bit(settings->path),
                      .section.size = sizeof gnu.section};
    if (settings->section &&
        sym_object_section(standin->symbols.context, gnu.object, settings->section, &gnu.section))
        return message_error("%s has no section %s; 'readelf -S' lists those that it has",
                             settings->path, settings->section);
    return standin_serve(standin, requests, answer, &gnu);
}
