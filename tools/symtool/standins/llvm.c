#include "standins/llvm.h"

#include "cli/messages.h"
#include "formats/text/scan.h"

#include <libsym/kit/text.h>

struct llvm {
    struct standin *standin;
    const struct llvm_settings *settings;
    bool in_list; /* the JSON answers to a command line's requests form one array */
    uint64_t answered;
};

/* The whole word at `text`, in the base that its prefix gives. */
static bool parse_number(const struct llvm *llvm, const char *text, uint64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoull(text, &end, llvm->settings->is_addr2line ? 16 : 0);
    return end > text && *text != '-' && !errno && (!*end || is_blank(*end));
}

/* Moves past a binary's name. pprof doesn't quote a path that has blanks, so one without quotes
 * reaches to the address at the line's end, unless an address follows its first word. */
static bool take_module(const struct llvm *llvm, const char **at, char name[static PATH_MAX])
{
    const char *start = *at, *end = start + strcspn(start, " \t"), *last = strrchr(end, ' ');
    bool is_quoted = *start == '"' || *start == '\'';
    uint64_t number;
    if (is_quoted && !(end = strchr(start + 1, *start)))
        return false;
    if (!is_quoted && last && !parse_number(llvm, skip_blanks(end), &number) &&
        parse_number(llvm, last + 1, &number))
        end = last;
    snprintf(name, PATH_MAX, "%.*s", (int)SYM_MIN(end - start - is_quoted, PATH_MAX),
             start + is_quoted);
    *at = skip_blanks(end + is_quoted);
    return *name;
}

static const char *demangled(const struct llvm *llvm, const char *name)
{
    if (!name || !llvm->settings->demangle)
        return name;
    return spell_demangled(&llvm->standin->spellings, name, DIALECT_LLVM);
}

/* LLVM names the outermost frame by the binary's symbol table, in preference to its DWARF. */
static void name_by_symbol(struct llvm *llvm, uint32_t object, uint64_t address,
                           struct sym_source *function)
{
    struct sym_object_symbol symbol;
    bool has_name = function->linkage_name || function->name;
    if (!standin_find_symbol(llvm->standin, object, address, &symbol) ||
        (has_name && !(symbol.flags & SYM_SYMBOL_IN_BINARY)))
        return;
    function->linkage_name = symbol.name;
    function->start_address = symbol.start;
    if (!function->file.name && symbol.flags & SYM_SYMBOL_IN_BINARY && symbol.file && *symbol.file)
        function->file.name = symbol.file;
}

static void find_code(struct llvm *llvm, uint32_t object, uint64_t address,
                      struct llvm_answer *answer)
{
    const struct llvm_settings *settings = llvm->settings;
    struct standin *standin = llvm->standin;
    standin_find_sources(standin, object, address);
    if (!standin->sources.count && !sym_vector_push(&standin->sources, (struct sym_source){0})) {
        standin->error = SYM_ENOMEM;
        return;
    }
    struct sym_source *sources = standin->sources.items;
    size_t count = settings->inlines && !answer->symbol ? standin->sources.count : 1;
    bool wants_innermost = settings->style == STYLE_GNU && count < standin->sources.count;
    if (settings->names == NAMES_LINKAGE && !wants_innermost)
        name_by_symbol(llvm, object, address, &sources[count - 1]);
    for (size_t i = 0; i < count; i++) {
        const char *name = settings->names == NAMES_LINKAGE ? sources[i].linkage_name : NULL;
        sources[i].name =
            settings->names == NAMES_NONE ? NULL : demangled(llvm, name ?: sources[i].name);
    }
    answer->sources = sources;
    answer->count = count;
}

static void find_data(struct llvm *llvm, uint32_t object, uint64_t address,
                      struct llvm_answer *answer, struct sym_source *variable)
{
    struct standin *standin = llvm->standin;
    struct sym_object_symbol symbol;
    if (!standin_find_symbol(standin, object, address, &symbol))
        return;
    /* JSON has no place for the declaration, and finding one reads all the DWARF. */
    if (llvm->settings->style != STYLE_JSON && !(symbol.flags & SYM_SYMBOL_CODE) &&
        sym_object_variable(standin->symbols.context, object, symbol.start, variable) == SYM_ENOMEM)
        standin->error = SYM_ENOMEM;
    if (!variable->start_line) {
        standin_find_sources(standin, object, address);
        variable->start_file.name = symbol.file && *symbol.file ? symbol.file : NULL;
        if (standin->sources.count && standin->sources.items->line) {
            variable->start_file = standin->sources.items->file;
            variable->start_line = standin->sources.items->line;
        }
    }
    variable->name = demangled(llvm, symbol.name);
    answer->start = symbol.start;
    answer->length = symbol.length;
}

static void write_answer(struct llvm *llvm, const struct llvm_answer *answer)
{
    const struct llvm_settings *settings = llvm->settings;
    struct writer *out = &llvm->standin->out;
    if (settings->style != STYLE_JSON) {
        llvm_write_text(out, settings, answer);
        return;
    }
    if (llvm->in_list)
        write_format(out, "%c%s", llvm->answered++ ? ',' : '[', settings->pretty ? "\n  " : "");
    if (!llvm_write_json(out, settings, answer, llvm->in_list))
        llvm->standin->error = SYM_ENOMEM;
    write_string(out, llvm->in_list ? "" : "\n");
}

/* Gives 0 if there is no such binary. Only the first request for one is told why. */
static uint32_t open_binary(struct llvm *llvm, bool by_build_id, struct llvm_answer *answer)
{
    bool is_new;
    struct standin_binary binary =
        standin_binary(llvm->standin, by_build_id ? NULL : answer->module, answer->module, &is_new);
    if (binary.error && is_new) {
        answer->error = standin_problem(binary.error);
        if (llvm->settings->style != STYLE_JSON)
            message_warning("cannot read %s: %s", answer->module, answer->error);
    }
    return binary.error ? 0 : binary.object;
}

/* [CODE|DATA|FRAME] [[FILE:|BUILDID:]BINARY] ADDRESS|SYMBOL[+OFFSET]. Every request gets an answer,
 * since its client waits for one. */
static void answer_request(void *user, const char *request)
{
    struct llvm *llvm = user;
    const struct llvm_settings *settings = llvm->settings;
    struct sym_source lone = {sizeof lone};
    struct llvm_answer answer = {
        .module = settings->path ?: settings->build_id, .sources = &lone, .count = 1};
    const char *at = skip_blanks(request);
    if (scan(&at, "DATA "))
        answer.kind = KIND_DATA;
    else if (scan(&at, "FRAME "))
        answer.kind = KIND_FRAME;
    else
        scan(&at, "CODE ");
    char module[PATH_MAX] = "";
    bool by_build_id = !settings->path && settings->build_id, is_whole = true;
    if (!answer.module) {
        by_build_id = !scan(&at, "FILE:~") && scan(&at, "BUILDID:~");
        is_whole = take_module(llvm, &at, module);
        answer.module = module;
    }
    is_whole = is_whole && *at;
    answer.has_address = is_whole && parse_number(llvm, at, &answer.address);
    if (is_whole && !answer.has_address && !matches(at, "%d"))
        answer.symbol = at;
    else if (!answer.has_address && *request)
        message_warning("'%s' is no request; give %san address", request,
                        answer.module == module ? "a binary and " : "");
    uint32_t object =
        answer.has_address || answer.symbol ? open_binary(llvm, by_build_id, &answer) : 0;
    uint64_t address = answer.address - settings->adjustment;
    if (object && answer.symbol)
        answer.is_found = standin_find_name(llvm->standin, object, answer.symbol, &address);
    if (object && (answer.has_address || answer.is_found)) {
        if (answer.kind == KIND_CODE)
            find_code(llvm, object, address, &answer);
        else if (answer.kind == KIND_DATA)
            find_data(llvm, object, address, &answer, &lone);
    }
    write_answer(llvm, &answer);
}

int llvm_serve(struct standin *standin, const struct llvm_settings *settings, char **requests)
{
    bool is_new;
    int error = settings->path ? standin_binary(standin, settings->path, NULL, &is_new).error : 0;
    if (error && settings->style != STYLE_JSON)
        return message_error("cannot read %s: %s; name the program or library with -e",
                             settings->path, standin_problem(error));
    struct llvm llvm = {standin, settings, settings->style == STYLE_JSON && *requests};
    if (error) {
        llvm.in_list = false;
        write_answer(&llvm, &(struct llvm_answer){.module = settings->path,
                                                  .error = standin_problem(error)});
        return STATUS_FAILED;
    }
    int status = standin_serve(standin, requests, answer_request, &llvm);
    if (llvm.in_list)
        write_string(&standin->out, settings->pretty ? "\n]\n" : "]\n");
    return status;
}
