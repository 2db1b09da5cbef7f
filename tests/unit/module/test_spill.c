/* Copies that are made on disk, against the bytes that they were made from. */
#include "module/elf_file.h"
#include "unit.h"

#include <libsym/sym.h>
#include <sys/mman.h>
#include <zlib.h>
#include <zstd.h>

#define SIZE ((size_t)3 << 20) /* a whole number of pieces */
#define OFFSET 100
#define COMPRESS_ZSTD 2

static uint8_t plain[SIZE], packed[SIZE + 4096];
static struct spill spill = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Some of it packs a thousand times over, and some not at all. */
static int set_up(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (size_t i = SIZE / 3; i < SIZE / 3 * 2; i++)
        plain[i] = (uint8_t)next_random(&seed);
    return !spill_enable(&spill, "/var/tmp", 1);
}

static int tear_down(void **state)
{
    (void)state;
    spill_deinit(&spill);
    return spill.on_disk || spill.in_memory;
}

static size_t pack(uint32_t method)
{
    uLongf length = sizeof packed;
    if (method == COMPRESS_ZSTD)
        return ZSTD_compress(packed, length, plain, SIZE, 1);
    if (method)
        return compress2(packed, &length, plain, SIZE, 1) == Z_OK ? length : 0;
    memcpy(packed, plain, SIZE);
    return SIZE;
}

static int stream(uint32_t method, size_t stored, size_t size)
{
    struct file source;
    struct spill_file file;
    file_init_image(&source, packed, stored);
    assert_true(spill_file_open(&file, &spill, OFFSET + size + 1));
    int error =
        section_stream(&source, (struct file_range){0, stored}, method, &file, OFFSET, size);
    assert_true(spill_file_close(&file));
    if (!error)
        assert_memory_equal(file.bytes + OFFSET, plain, SIZE);
    assert_int_equal(file.bytes[OFFSET + size], 0);
    spill_free(&spill, file.bytes);
    return error;
}

TEST(a_section_is_streamed_whole_or_refused)
{
    assert_int_equal(stream(0, pack(0), SIZE), 0);
    for (uint32_t method = ELFCOMPRESS_ZLIB; method <= COMPRESS_ZSTD; method++) {
        size_t stored = pack(method);
        assert_int_equal(stream(method, stored, SIZE), 0);
        assert_int_equal(stream(method, stored - 1, SIZE), SYM_EFORMAT);
        assert_int_equal(stream(method, stored, SIZE - 1), SYM_EFORMAT);
        assert_int_equal(stream(method, stored, SIZE + 1), SYM_EFORMAT);
        packed[0] ^= 0xff;
        assert_int_equal(stream(method, stored, SIZE), SYM_EFORMAT);
    }
}

TEST(blocks_keep_their_bytes_when_their_pages_are_given_up)
{
    uint8_t *offered = malloc(SIZE);
    uint8_t *shared = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    spill_offer(&spill, memcpy(offered, plain, SIZE), SIZE);
    spill_settle(&spill);
    assert_int_equal(spill.in_memory, 0);
    spill_share(&spill, shared, SIZE);
    memcpy(shared, plain, SIZE);
    spill.faults = -1000; /* so a rest is due */
    spill_rest(&spill);
    assert_memory_equal(offered, plain, SIZE);
    assert_memory_equal(shared, plain, SIZE);
    spill_free(&spill, offered);
    spill_withdraw(&spill, shared);
    munmap(shared, SIZE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_section_is_streamed_whole_or_refused),
        cmocka_unit_test(blocks_keep_their_bytes_when_their_pages_are_given_up),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
