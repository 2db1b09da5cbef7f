/* gperftools' CPU profile, in words of its machine's size:
 *
 *     0, 3, 0, MICROSECONDS, 0          the header, with the period
 *     COUNT, DEPTH, ADDRESS...          for each stack, leaf first
 *     0, 1, 0                           the end
 *
 * and then the text of /proc/PID/maps. */
#include "cli/messages.h"
#include "formats/read/chains.h"

#include <libsym/kit/cursor.h>

#define HEADER_WORDS 5
#define CHUNK (64U << 10)
#define LARGEST_PROFILE (1U << 30)

typedef SYM_VECTOR(char) byte_vector;

/* 0 unless it is such a profile. */
static size_t word_size(const uint8_t *head, size_t length)
{
    for (size_t size = 8; size >= 4; size /= 2) {
        struct sym_cursor words = sym_cursor_of(head, length);
        if (length >= HEADER_WORDS * size && sym_cursor_uint(&words, size) == 0 &&
            sym_cursor_uint(&words, size) == 3 && sym_cursor_uint(&words, size) == 0)
            return size;
    }
    return 0;
}

static bool claims(const uint8_t *head, size_t length)
{
    return word_size(head, length);
}

/* False if the end marker is missing. */
static bool read_stacks(struct chains *chains, struct sym_cursor *words, size_t size)
{
    sym_cursor_take(words, 3 * size);
    uint64_t period_ns = sym_cursor_uint(words, size) * 1000;
    sym_cursor_take(words, size);
    while (!chains->import->error) {
        uint64_t count = sym_cursor_uint(words, size), depth = sym_cursor_uint(words, size);
        if (words->failed || depth > sym_cursor_left(words) / size)
            return false;
        for (uint64_t i = 0; i < depth; i++) {
            uint64_t address = sym_cursor_uint(words, size);
            if (!count && depth == 1 && !address)
                return true;
            /* The signal's context and the unwinder may each give the leaf. */
            bool repeats_leaf =
                i == 1 && chains->addresses.count && address == chains->addresses.items[0];
            if (!repeats_leaf && !sym_vector_push(&chains->addresses, address))
                chains->import->error = SYM_ENOMEM;
        }
        chains_add(chains, (struct chain_sample){.count = count,
                                                 .weight_ns = count * period_ns,
                                                 .chain = chains_number(chains)});
    }
    return true;
}

/* Leaves room for a NUL after the bytes. */
static int load(struct import *import, byte_vector *bytes)
{
    for (ssize_t length = 1; length; bytes->count += (size_t)length) {
        if (bytes->count > LARGEST_PROFILE)
            return message_error("%s is over 1 GiB; profile for a shorter time", import->name);
        if (!sym_vector_reserve(bytes, CHUNK))
            return message_out_of_memory();
        if ((length = source_read(import->source, bytes->items + bytes->count, CHUNK)) < 0)
            return STATUS_FAILED;
    }
    return STATUS_OK;
}

static int read_profile(struct import *import)
{
    byte_vector bytes = {0};
    struct chains chains = {import};
    int status = load(import, &bytes);
    struct sym_cursor words = sym_cursor_of(bytes.items, bytes.count);
    size_t size = status ? 0 : word_size(words.bytes, words.length);
    if (size && read_stacks(&chains, &words, size)) {
        bytes.items[bytes.count] = '\0';
        for (char *rest = bytes.items + words.position; rest;)
            chains_map(&chains, strsep(&rest, "\n"));
    }
    sym_vector_free(&bytes);
    chains_close(&chains, !status);
    return status;
}

const struct binary_reader gperftools_reader = {claims, read_profile};
