#include "formats/perf/ranges.h"
#include "formats/perf/records.h"
#include "profile/sink.h"
#include "unit.h"

#include <zstd.h>

#define ROUNDS 40
#define PER_ROUND 500
#define SAMPLES ((size_t)ROUNDS * PER_ROUND)

struct stream {
    struct sink sink;
    SYM_VECTOR(uint8_t) bytes;
    size_t position, piece;
    size_t samples, disordered;
    uint64_t last_ns;
};

static void add_record(struct stream *stream, uint32_t type, const void *body, size_t length)
{
    struct perf_event_header header = {type, 0, (uint16_t)(sizeof header + length)};
    if (!sym_vector_reserve(&stream->bytes, header.size) || !stream->bytes.items)
        abort();
    memcpy(mempcpy(stream->bytes.items + stream->bytes.count, &header, sizeof header), body,
           length);
    stream->bytes.count += header.size;
}

/* Each round's times overlap those of the round before. */
static struct stream rounds_of_samples(void)
{
    struct stream stream = {0};
    uint64_t seed = 1;
    struct perf_event_attr attributes = {.size = sizeof attributes,
                                         .sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN};
    add_record(&stream, RECORD_ATTRIBUTES, &attributes, sizeof attributes);
    for (uint64_t round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < PER_ROUND; i++) {
            uint64_t time_ns = 1 + round * 1000 + next_random(&seed) % 2000;
            uint64_t words[6] = {time_ns, next_random(&seed) % 5};
            add_record(&stream, PERF_RECORD_SAMPLE, words, (2 + words[1]) * sizeof *words);
        }
        add_record(&stream, RECORD_FINISHED_ROUND, "", 0);
    }
    return stream;
}

/* Cuts one zstd stream into records of both types, without regard to what it holds. */
static struct stream compressed(struct stream plain)
{
    struct stream stream = {0};
    size_t capacity = ZSTD_compressBound(plain.bytes.count);
    uint8_t *packed = test_malloc(capacity);
    size_t length = ZSTD_compress(packed, capacity, plain.bytes.items, plain.bytes.count, 1);
    assert_false(ZSTD_isError(length));
    for (size_t done = 0, piece, index = 0; done < length; done += piece, index++) {
        uint64_t body[128] = {piece = SYM_MIN(length - done, 1001)};
        memcpy(body + 1, packed + done, piece);
        if (index % 2)
            add_record(&stream, RECORD_COMPRESSED, body + 1, piece);
        else
            add_record(&stream, RECORD_COMPRESSED2, body, sizeof body);
    }
    test_free(packed);
    sym_vector_free(&plain.bytes);
    return stream;
}

static ssize_t read_piece(void *user, void *buffer, size_t capacity)
{
    struct stream *stream = user;
    size_t length = SYM_MIN(stream->bytes.count - stream->position, capacity);
    length = SYM_MIN(length, stream->piece);
    if (length)
        memcpy(buffer, stream->bytes.items + stream->position, length);
    stream->position += length;
    return (ssize_t)length;
}

static bool take(struct sink *sink, const struct tables *tables, const struct entry *entry)
{
    (void)tables;
    struct stream *stream = (struct stream *)sink;
    stream->samples++;
    stream->disordered += entry->time_ns < stream->last_ns;
    stream->last_ns = entry->time_ns;
    return true;
}

static enum records_end read_in_pieces(struct stream *stream, size_t piece)
{
    *stream = (struct stream){{.add = take}, stream->bytes, .piece = piece};
    struct sym_context_options options = {.size = sizeof options, .flags = SYM_CONTEXT_NO_PLUGINS};
    struct import import = {.symbols = &(struct symbol_options){0}, .progress_at_ns = UINT64_MAX};
    assert_int_equal(sym_context_create(&options, &import.context), 0);
    import.profile = profile_create(
        import.context, &(struct profile_options){.kind = PROFILE_RECORDED}, &stream->sink);
    struct replay replay;
    replay_init(&replay, &import);
    enum records_end end =
        perf_records_read(&replay, (struct record_source){NULL, read_piece, stream}).end;
    replay_deinit(&replay);
    profile_discard(import.profile);
    sym_context_destroy(import.context);
    return end;
}

TEST(every_sample_comes_in_order_however_the_bytes_arrive)
{
    struct stream streams[] = {rounds_of_samples(), compressed(rounds_of_samples())};
    for (size_t i = 0; i < SYM_COUNT(streams); i++) {
        for (size_t piece = 1; piece < 10000000; piece *= 37) {
            assert_int_equal(read_in_pieces(&streams[i], piece), RECORDS_COMPLETE);
            assert_int_equal(streams[i].samples, SAMPLES);
            assert_int_equal(streams[i].disordered, 0);
        }
        sym_vector_free(&streams[i].bytes);
    }
}

TEST(a_cut_costs_only_its_own_record)
{
    struct stream stream = rounds_of_samples();
    stream.bytes.count -= RECORD_HEADER_SIZE + 1;
    assert_int_equal(read_in_pieces(&stream, SIZE_MAX), RECORDS_CUT);
    assert_int_equal(stream.samples, SAMPLES - 1);
    sym_vector_free(&stream.bytes);
}

TEST(a_changed_byte_never_costs_the_samples_before_it)
{
    struct stream stream = rounds_of_samples();
    const size_t largest_sample = 56, start = 1000;
    uint64_t seed = 2;
    stream.bytes.count = 20000;
    for (size_t trial = 0; trial < 1000; trial++) {
        size_t place = start + next_random(&seed) % (stream.bytes.count - start);
        uint8_t change = (uint8_t)next_random(&seed);
        stream.bytes.items[place] ^= change;
        read_in_pieces(&stream, SIZE_MAX);
        assert_true(stream.samples >= (place - start) / largest_sample);
        stream.bytes.items[place] ^= change;
    }
    sym_vector_free(&stream.bytes);
}

TEST(ranges_equal_a_table_of_every_address)
{
    enum { ADDRESSES = 200 };
    range_list ranges = {0};
    uint64_t seed = 3, bases[ADDRESSES] = {0};
    for (uint64_t base = 1; base < 2000; base++) {
        uint64_t start = next_random(&seed) % ADDRESSES, end = start + next_random(&seed) % 30;
        bool removes = base % 4 == 0;
        assert_true(ranges_put(&ranges, (struct range){start, end, base, removes ? NULL : bases}));
        for (uint64_t address = 0; address < ADDRESSES; address++) {
            if (start <= address && address < end)
                bases[address] = removes ? 0 : base;
            const struct range *found = ranges_find(&ranges, address);
            assert_int_equal(found ? found->base : 0, bases[address]);
        }
    }
    sym_vector_free(&ranges);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_sample_comes_in_order_however_the_bytes_arrive),
        cmocka_unit_test(a_cut_costs_only_its_own_record),
        cmocka_unit_test(a_changed_byte_never_costs_the_samples_before_it),
        cmocka_unit_test(ranges_equal_a_table_of_every_address),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
