#include "functions.h"

#include <libsym/kit/text.h>

#define CODE_MAX (1 << 22) /* instructions in a function */
#define QUOTED_MAX 40      /* bytes of a chunk that stand for it */

/* A proto as it is now. The collector frees protos and reuses their addresses, so one is known by
 * a digest, which plan.c computes in the same way. It covers the fixed fields, the source's name,
 * and the start of the code and of the lines, since those are overwritten first when they are
 * freed. */
struct identity {
    struct proto proto;
    char source[STRING_MAX + 1];
    uint64_t digest;
};

bool read_string(const struct runtime *runtime, uint64_t address, char *text, size_t *length)
{
    struct string head;
    if (!read_stable(runtime, address, &head, sizeof head) ||
        (head.tag != TAG_SHORT_STRING && head.tag != TAG_LONG_STRING))
        return false;
    *length =
        head.tag == TAG_SHORT_STRING ? head.short_length : SYM_MIN(head.long_length, STRING_MAX);
    text[*length] = '\0';
    return read_stable(runtime, address + sizeof head, text, *length);
}

static uint64_t digest_of(uint64_t seed, const void *bytes, size_t length, uint64_t chosen)
{
    __u64 words[SYM_PLAN_DIGEST_MAX / 8];
    if (length)
        words[(length - 1) / 8] = 0;
    memcpy(words, bytes, length);
    return sym_plan_digest(seed, words, length, chosen);
}

static bool digest_start(const struct runtime *runtime, uint64_t address, uint64_t length,
                         uint64_t *digest)
{
    uint8_t bytes[START_DIGESTED];
    length = SYM_MIN(length, sizeof bytes);
    if (!read_stable(runtime, address, bytes, length))
        return false;
    *digest = digest_of(*digest, bytes, length, UINT64_MAX);
    return true;
}

static bool identify(const struct runtime *runtime, uint64_t address, struct identity *identity)
{
    const struct proto *proto = &identity->proto;
    size_t length = 0;
    identity->source[0] = '\0';
    if (!read_stable(runtime, address, &identity->proto, sizeof *proto) ||
        proto->tag != TAG_PROTO ||
        (proto->source && !read_string(runtime, proto->source, identity->source, &length)))
        return false;
    identity->digest = digest_of(address, proto, sizeof *proto, PROTO_IDENTITY);
    if (!digest_start(runtime, proto->code, 4 * (uint64_t)proto->code_count, &identity->digest) ||
        !digest_start(runtime, proto->deltas, proto->delta_count, &identity->digest))
        return false;
    identity->digest = digest_of(identity->digest, identity->source, length, UINT64_MAX);
    return true;
}

bool function_lives(const struct runtime *runtime, const struct function *function)
{
    struct identity now;
    runtime->host->forget_reads(runtime->process);
    return identify(runtime, function->address, &now) && now.digest == function->digest;
}

/* A source is "@path", "=label", or else the text of the chunk. */
static void spell_source(const char *source, struct sym_text *file)
{
    if (*source == '@' || *source == '=') {
        sym_text_add(file, source + 1);
    } else if (*source) {
        size_t length = SYM_MIN(strcspn(source, "\r\n"), QUOTED_MAX);
        sym_text_printf(file, "[string \"%.*s%s\"]", (int)length, source,
                        source[length] ? "..." : "");
    } else {
        sym_text_add(file, "?");
    }
}

/* `deltas` is scratch space, of a byte for each instruction. */
static bool read_lines(const struct runtime *runtime, const struct proto *proto, int8_t *deltas,
                       uint32_t *lines)
{
    if (proto->delta_count != proto->code_count)
        return !proto->delta_count;
    if (!read_stable(runtime, proto->deltas, deltas, proto->delta_count))
        return false;
    struct absolute_line at = {0, proto->first_line};
    uint64_t next_absolute = proto->absolutes;
    for (uint32_t pc = 0; pc < proto->code_count; pc++) {
        if (deltas[pc] != DELTA_ABSOLUTE)
            at.line += (uint32_t)deltas[pc];
        else if (read_stable(runtime, next_absolute, &at, sizeof at) && at.pc == pc)
            next_absolute += sizeof at;
        else
            return false;
        lines[pc] = at.line;
    }
    return true;
}

static void mark_jumps(const uint32_t *code, uint32_t count, uint8_t *jumped_to)
{
    memset(jumped_to, 0, count + 1);
    for (uint32_t pc = 0; pc < count; pc++) {
        uint32_t target = OPCODE(code[pc]) == OP_JMP        ? pc + 1 + ARG_JUMP(code[pc])
                          : OPCODE(code[pc]) == OP_TFORPREP ? pc + 1 + ARG_BX(code[pc])
                                                            : UINT32_MAX;
        if (target <= count)
            jumped_to[target] = 1;
    }
}

static int load(struct runtime *runtime, uint64_t address, const struct identity *identity,
                const struct function **loaded)
{
    size_t count = identity->proto.code_count;
    if (!count || count > CODE_MAX)
        return SYM_ENOENT;
    char buffer[STRING_MAX + 1];
    struct sym_text file = sym_text_in(buffer, sizeof buffer);
    spell_source(identity->source, &file);

    struct function *function = calloc(1, sizeof *function + 9 * count + 1 + file.length + 1);
    if (!function)
        return SYM_ENOMEM;
    uint32_t *code = (uint32_t *)(function + 1), *lines = code + count;
    uint8_t *jumped_to = (uint8_t *)(lines + count);
    *function = (struct function){
        .address = address,
        .digest = identity->digest,
        .proto = identity->proto,
        .file = memcpy(jumped_to + count + 1, buffer, file.length + 1),
        .code = code,
        .lines = lines,
        .jumped_to = jumped_to,
    };
    bool whole = read_stable(runtime, identity->proto.code, code, 4 * count) &&
                 read_lines(runtime, &identity->proto, (int8_t *)jumped_to, lines);
    whole = whole && function_lives(runtime, function);
    if (!whole || !sym_map_put_pointer(&runtime->functions, identity->digest, function)) {
        free(function);
        return whole ? SYM_ENOMEM : SYM_ENOENT;
    }
    mark_jumps(code, (uint32_t)count, jumped_to);
    *loaded = function;
    return 0;
}

int function_find(struct runtime *runtime, const struct sym_sample *sample, uint64_t address,
                  const struct function **function)
{
    bool planned = sample->flags & SYM_SAMPLE_PLAN_RAN;
    uint64_t noted = 0;
    if (planned && !read_volatile(runtime, SYM_PLAN_NOTE_ADDRESS(address), &noted, sizeof noted))
        return SYM_EFAULT;
    if (planned && (*function = sym_map_get_pointer(&runtime->functions, noted)))
        return 0;
    struct identity now;
    if (!identify(runtime, address, &now) || (planned && now.digest != noted))
        return SYM_ENOENT;
    *function = sym_map_get_pointer(&runtime->functions, now.digest);
    return *function ? 0 : load(runtime, address, &now, function);
}

void functions_forget(struct runtime *runtime)
{
    sym_map_free_with(&runtime->functions, free);
    sym_map_free(&runtime->objects);
}
