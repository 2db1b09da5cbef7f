/* Unwinds samples of any machine through the public interface, as an offline process.
 *
 *     replay-samples x86-64|arm64 MAPS < lines
 *
 *     memory ADDRESS BYTES                 what the read callback serves from then on
 *     window ADDRESS BYTES                 a window of the next sample
 *     sample PAC_MASK NUMBER=VALUE...      its registers; prints its frames on one line
 *
 * Everything is in hexadecimal. A frame is printed as "ADDRESS,FLAGS,FUNCTION", and a gap as its
 * reason. */
#include <inttypes.h>
#include <libsym/kit/vector.h>
#include <libsym/plugin.h>
#include <stdio.h>

typedef SYM_VECTOR(struct sym_window) window_vector;

static void require(bool condition, const char *what)
{
    if (condition)
        return;
    fprintf(stderr, "replay-samples: can't %s\n", what);
    exit(1);
}

static size_t read_memory(void *user, uint64_t address, void *buffer, size_t length)
{
    const window_vector *memory = user;
    for (size_t i = 0; i < memory->count; i++) {
        uint64_t offset = address - memory->items[i].address;
        if (offset < memory->items[i].length) {
            length = SYM_MIN(length, memory->items[i].length - offset);
            memcpy(buffer, (const char *)memory->items[i].bytes + offset, length);
            return length;
        }
    }
    return 0;
}

static void add_window(window_vector *windows, char *text)
{
    struct sym_window window = {.address = strtoull(text, &text, 16)};
    window.length = strcspn(++text, "\n") / 2;
    uint8_t *bytes = malloc(window.length + 1);
    window.bytes = bytes;
    require(bytes && sym_vector_push(windows, window), "allocate");
    for (size_t i = 0; i < window.length; i++)
        bytes[i] = (uint8_t)strtoul((char[]){text[2 * i], text[2 * i + 1], 0}, NULL, 16);
}

static void free_windows(window_vector *windows)
{
    for (size_t i = 0; i < windows->count; i++)
        free((void *)windows->items[i].bytes);
    sym_vector_free(windows);
}

static void unwind(sym_context *context, sym_process *process, const window_vector *windows,
                   char *text, sym_stack *stack)
{
    struct sym_sample sample = {.size = sizeof sample,
                                .pac_mask = strtoull(text, &text, 16),
                                .windows = windows->items,
                                .window_count = windows->count};
    while (*text == ' ') {
        unsigned long number = strtoul(text, &text, 16);
        require(number < SYM_REGISTER_COUNT && *text == '=', "read a register");
        sym_register_set(&sample.registers, number, strtoull(text + 1, &text, 16));
    }
    size_t count;
    require(!sym_unwind(process, &sample, stack), "unwind");
    const struct sym_location *locations = sym_stack_locations(stack, &count);
    require(!sym_resolve(context, locations, count, stack), "resolve");
    const struct sym_frame *frame;
    for (size_t i = 0; (frame = sym_stack_frame(stack, i)); i++) {
        if (frame->kind == SYM_KIND_GAP)
            printf(" %s", sym_reason_name(frame->reason));
        else
            printf(" %" PRIx64 ",%x,%s", locations[frame->location].value, frame->flags,
                   frame->function ? frame->function : "");
    }
    putchar('\n');
}

int main(int argc, char **argv)
{
    require(argc == 3, "run without a machine and its mappings");
    window_vector memory = {0}, windows = {0};
    struct sym_context_options settings = {.size = sizeof settings,
                                           .flags = SYM_CONTEXT_NO_DEBUG_INFO};
    struct sym_process_options options = {.size = sizeof options,
                                          .flags = SYM_PROCESS_OFFLINE,
                                          .arch = strcmp(argv[1], "arm64") ? SYM_ARCH_X86_64
                                                                           : SYM_ARCH_ARM64,
                                          .read = read_memory,
                                          .user = &memory};
    sym_context *context;
    sym_process *process;
    sym_stack *stack;
    require(!sym_context_create(&settings, &context) &&
                !sym_process_create(context, &options, &process) && !sym_stack_create(&stack),
            "start");

    char *line = NULL;
    size_t size = 0;
    bool mapped = false;
    while (getline(&line, &size, stdin) > 7) {
        if (*line != 's') {
            add_window(*line == 'm' ? &memory : &windows, line + 7);
            continue;
        }
        /* The vDSO is read as soon as it is mapped, so its memory has to come first. */
        require(mapped || !sym_process_map_text(process, argv[2], strlen(argv[2])), "map");
        mapped = true;
        unwind(context, process, &windows, line + 7, stack);
        free_windows(&windows);
    }
    free(line);
    free_windows(&windows);
    free_windows(&memory);
    sym_stack_destroy(stack);
    sym_process_destroy(process);
    sym_context_destroy(context);
    return 0;
}
