/* What the first page of an ELF file says. A core keeps that page of each mapped one. */
#ifndef SYMTOOL_CORES_IMAGE_H
#define SYMTOOL_CORES_IMAGE_H

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>

#define MAX_IMAGE_HEADERS 64

struct image {
    Elf64_Ehdr file;
    Elf64_Phdr headers[MAX_IMAGE_HEADERS];
    char build_id[129]; /* empty if it has none, or none in this page */
};

/* False if it is no 64-bit ELF file. */
bool image_parse(struct image *image, const void *page, size_t length);
bool image_read(struct image *image, int fd);

/* By build ID, else by the layout, which stripping leaves as it is. */
bool image_equal(const struct image *left, const struct image *right);

/* The first header of a type, or NULL. */
const Elf64_Phdr *image_header(const struct image *image, uint32_t type);

#endif
