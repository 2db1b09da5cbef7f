/* The page's origins: whose samples they are, and how they are added up. */
#ifndef SYMTOOL_FORMATS_WRITE_HTML_ORIGINS_H
#define SYMTOOL_FORMATS_WRITE_HTML_ORIGINS_H

#include "cli/writer.h"
#include "formats/write/towers.h"
#include "formats/write/weighing.h"

struct page_origin {
    uint32_t id, measure; /* in the tables, and in its side's weighing */
    bool estimated, has_samples;
};

/* The page's origins begin with those of the tables. One whose totals differ in measure, or in
 * being estimates, appears again for each further kind. It borrows the tables. */
struct page_origins {
    const struct tables *tables;
    struct weighing before, after; /* with one profile, that is `after` */
    struct towers towers;
    SYM_VECTOR(struct page_origin) list;
    struct sym_map places; /* ID, measure and estimate -> index in the list + 1 */
};

/* False when memory ran out. page_origins_free() follows in either case. */
bool page_origins_init(struct page_origins *origins, const struct tables *tables);
void page_origins_free(struct page_origins *origins);

/* The number of a total's origin in the page, or NO_ID when memory ran out. */
uint32_t page_origins_add(struct page_origins *origins, const struct entry *total);

/* A sample with no weight, with the one that its measure takes it to have. */
struct entry page_origins_weigh(const struct page_origins *origins, const struct entry *sample);

/* Writes `,"origins":[...]`, once every total has been added. */
void page_write_origins(struct writer *out, const struct page_origins *origins);

/* A span's scope, as a JSON object. */
void page_write_scope(struct writer *out, const struct origin *scope);

#endif
