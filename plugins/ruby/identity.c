#include "identity.h"

static void read_body(struct sym_reader *reader, uint64_t iseq, __u64 body[static BODY_SPAN / 8])
{
    sym_reader_require(reader, (sym_read_u64(reader, iseq) & IMEMO_MASK) == IMEMO_ISEQ);
    sym_read_bytes(reader, sym_read_pointer(reader, iseq + ISEQ_BODY), body, BODY_SPAN);
}

void identity_read_key(struct sym_reader *reader, const struct layout *layout,
                       const struct callee *callee, struct identity *identity)
{
    identity->has_key = callee->key_kind != KEY_NONE;
    if (!callee->method)
        return;
    sym_read_bytes(reader, callee->method, identity->method, METHOD_SPAN);
    sym_reader_require(reader, (identity->method[0] & IMEMO_MASK) == IMEMO_MENT);
    sym_read_bytes(reader, word_in(identity->method, METHOD_DEFINITION), identity->definition,
                   DEFINITION_SPAN);
    uint64_t key = sym_plan_digest(callee->iseq, identity->method, METHOD_SPAN, METHOD_KEY);
    identity->is_shared = word_in(identity->definition, DEFINITION_FLAGS) & layout->sharing_mask;
    identity->key = sym_plan_digest(key, identity->definition, DEFINITION_SPAN, DEFINITION_KEY) +
                    identity->is_shared;
    if (callee->key_kind == KEY_BLOCK) {
        read_body(reader, callee->iseq, identity->body);
        identity->key = sym_plan_digest(identity->key, identity->body, BODY_SPAN, BLOCK_KEY);
    }
}

void identity_read_class(struct runtime *runtime, struct sym_reader *reader,
                         const struct callee *callee, struct identity *identity)
{
    identity->digest = callee->magic;
    if (!callee->method)
        return;
    if (!callee->iseq)
        identity->digest =
            sym_plan_digest(identity->digest, identity->definition, DEFINITION_SPAN, NATIVE_DIGEST);
    class_read_name(runtime, reader, callee->vm, word_in(identity->method, METHOD_OWNER),
                    &identity->class, &identity->digest);
    char initial = string_text(&identity->class.path)[0];
    if (identity->is_shared || initial < 'A' || initial > 'Z')
        identity->key += identity->digest;
}

/* From 3.4 a backtrace gives an eval() or a rescue clause the label of the code that it runs in. */
static uint64_t find_label(struct sym_reader *reader, const struct layout *layout,
                           const __u64 own[static BODY_SPAN / 8])
{
    __u64 body[BODY_SPAN / 8];
    memcpy(body, own, sizeof body);
    for (int depth = 0; layout->merges_rescue && depth < EVAL_DEPTH_MAX; depth++) {
        uint32_t type = (uint32_t)word_in(body, BODY_TYPE);
        uint64_t parent = word_in(body, layout->body_parent_iseq);
        if (type < BODY_OF_RESCUE || type > BODY_OF_EVAL || !parent)
            break;
        read_body(reader, parent, body);
    }
    return word_in(body, layout->body_label);
}

bool identity_read_code(struct runtime *runtime, struct sym_reader *reader,
                        const struct callee *callee, bool as_planned, struct identity *identity)
{
    const struct layout *layout = runtime->binary.layout;
    if (!callee->iseq)
        return true;
    read_body(reader, callee->iseq, identity->body);
    identity->is_in_method = callee->method && word_in(identity->definition, DEFINITION_CODE) ==
                                                   word_in(identity->body, layout->body_local_iseq);
    identity->has_key &= identity->is_in_method; /* a compaction may be under way */
    uint64_t *digest = &identity->digest;
    *digest = sym_plan_digest(*digest, identity->body, BODY_SPAN, body_digest(layout)) +
              identity->is_in_method;

    string_read(reader, layout, find_label(reader, layout, identity->body), &identity->label);
    *digest = string_digest(*digest, &identity->label);
    uint64_t path = word_in(identity->body, layout->body_path);
    if (object_type(reader, path) == TYPE_ARRAY) /* as it was given, and the real one */
        path = array_entry(reader, layout, path, 0);
    string_read(reader, layout, path, &identity->path);
    *digest = string_digest(*digest, &identity->path);
    return lines_read(runtime, reader, identity->body, as_planned || !identity->has_key, digest);
}
