#include "formats/otlp/conventions.h"

#include <libsym/kit/vector.h>

const char *const otlp_column_keys[COLUMN_COUNT] = {
    [COLUMN_LANGUAGE] = "symtool.frame.languages",
    [COLUMN_KIND] = "symtool.frame.kinds",
    [COLUMN_FUNCTION] = "symtool.frame.functions",
    [COLUMN_MODULE] = "symtool.frame.modules",
};

const char *const otlp_label_keys[LABEL_COUNT] = {
    [LABEL_HOST] = "host.name",
    [LABEL_SERVICE] = "service.name",
    [LABEL_CONTAINER] = "container.id",
    [LABEL_POD] = "k8s.pod.uid",
    [LABEL_NAMESPACE] = "k8s.namespace.name",
    [LABEL_POD_NAME] = "k8s.pod.name",
    [LABEL_CONTAINER_NAME] = "k8s.container.name",
    [LABEL_SYSTEMD_UNIT] = "systemd.unit.name",
    [LABEL_EXECUTABLE] = "process.executable.path",
    [LABEL_PROCESS] = "process.executable.name",
    [LABEL_THREAD] = "thread.name",
    [LABEL_TASK] = "symtool.task",
    [LABEL_AWAITED_BY] = "symtool.awaited_by",
    [LABEL_VIRTUAL_THREAD] = "symtool.virtual_thread",
    [LABEL_WAIT] = "symtool.wait",
    [LABEL_EVENT] = "symtool.event",
    [LABEL_STATE] = "thread.state",
};

/* The first row of a type says how it is read. */
static const struct {
    const char *type, *language;
    uint8_t kind;
} types[] = {
    {"kernel", "kernel", SYM_KIND_KERNEL},
    {"go", "go", SYM_KIND_NATIVE},
    {"rust", "rust", SYM_KIND_NATIVE},
    {"cpython", "python", SYM_KIND_INTERPRETED},
    {"jvm", "java", SYM_KIND_JIT},
    {"jvm", "scala"},
    {"jvm", "kotlin"},
    {"jvm", "groovy"},
    {"jvm", "clojure"},
    {"dotnet", "dotnet", SYM_KIND_JIT},
    {"v8js", "javascript", SYM_KIND_JIT},
    {"ruby", "ruby", SYM_KIND_INTERPRETED},
    {"php", "php", SYM_KIND_INTERPRETED},
    {"perl", "perl", SYM_KIND_INTERPRETED},
    {"beam", "erlang", SYM_KIND_JIT},
    {"luajit", "lua", SYM_KIND_JIT},
};

const char *otlp_frame_type(const struct sym_frame *frame)
{
    if (frame->kind == SYM_KIND_GAP)
        return "";
    if (frame->kind == SYM_KIND_KERNEL)
        return "kernel";
    for (size_t i = 0; i < SYM_COUNT(types); i++)
        if (!strcmp(frame->language, types[i].language))
            return types[i].type;
    return frame->kind == SYM_KIND_INTERPRETED ? "" : "native";
}

void otlp_apply_frame_type(const char *type, struct sym_frame *frame)
{
    for (size_t i = 0; i < SYM_COUNT(types); i++) {
        if (!strcmp(type, types[i].type)) {
            frame->language = types[i].language;
            frame->kind = types[i].kind;
            return;
        }
    }
}
