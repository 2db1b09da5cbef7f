#include "fixture.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

void fixture_init(struct fixture *fixture, struct sym_context_options options)
{
    *fixture = (struct fixture){.folder = "/tmp/libsym-module-XXXXXX"};
    assert_non_null(mkdtemp(fixture->folder));
    assert_int_equal(objects_init(&fixture->objects), 0);
    assert_int_equal(module_store_create(&options, &fixture->objects, &fixture->store), 0);
}

void fixture_deinit(struct fixture *fixture)
{
    module_store_destroy(fixture->store);
    objects_deinit(&fixture->objects);
    sym_vector_free(&fixture->frames);
    assert_int_equal(remove_folder(fixture->folder), 0);
}

struct bytes read_whole(const char *path)
{
    char *text = NULL;
    size_t length = 0;
    assert_int_equal(file_read_text(AT_FDCWD, path, &text, &length), 0);
    return (struct bytes){(uint8_t *)text, length};
}

const char *fixture_path(struct fixture *fixture, const char *name)
{
    snprintf(fixture->path, sizeof fixture->path, "%s/%s", fixture->folder, name);
    return fixture->path;
}

const char *fixture_write(struct fixture *fixture, const char *name, struct bytes bytes)
{
    int fd = open(fixture_path(fixture, name), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    assert_int_equal(write(fd, bytes.items, bytes.count), bytes.count);
    close(fd);
    return fixture->path;
}

const char *fixture_copy(struct fixture *fixture, const char *name, const char *source)
{
    struct bytes bytes = read_whole(source);
    fixture_write(fixture, name, bytes);
    free(bytes.items);
    return fixture->path;
}

struct module *fixture_open(struct fixture *fixture, const char *path)
{
    struct module *module;
    assert_int_equal(module_open(fixture->store, &(struct module_source){path, .fd = -1}, &module),
                     0);
    return module;
}

struct sym_stats fixture_stats(struct fixture *fixture)
{
    struct sym_stats stats = {0};
    module_store_stats(fixture->store, &stats);
    return stats;
}

struct sym_symbol sample_function(const char *path)
{
    struct fixture fixture;
    struct sym_symbol symbol;
    fixture_init(&fixture, (struct sym_context_options){0});
    assert_int_equal(module_find_export(fixture_open(&fixture, path), "second_total", &symbol), 0);
    fixture_deinit(&fixture);
    symbol.name = "second_total";
    return symbol;
}

struct sym_frame fixture_resolve(struct fixture *fixture, struct module *module, uint64_t value,
                                 uint32_t flags)
{
    struct sym_location location = {value, module_id(module), flags};
    fixture->frames.count = 0;
    assert_int_equal(module_resolve(module, &location, 1, 0, &fixture->frames), 0);
    assert_true(fixture->frames.count);
    return fixture->frames.items[fixture->frames.count - 1];
}
