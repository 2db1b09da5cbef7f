/* Labels whose keys the user chooses. An origin holds them all as LABEL_CUSTOM: lines of KEY=VALUE,
 * each with its line break, sorted by key, so that equal sets are equal strings. */
#ifndef SYMTOOL_PROFILE_CUSTOM_LABELS_H
#define SYMTOOL_PROFILE_CUSTOM_LABELS_H

#include <stdbool.h>
#include <stddef.h>

#define MOST_CUSTOM_LABELS 32
#define CUSTOM_KEY_SIZE 64
#define CUSTOM_VALUE_SIZE 256

struct custom_label {
    char key[CUSTOM_KEY_SIZE], value[CUSTOM_VALUE_SIZE];
};

/* Empty when `text` is the empty string. */
struct custom_labels {
    char text[MOST_CUSTOM_LABELS * sizeof(struct custom_label) + 1];
};

/* Returns NULL, or why a label may not have that value. */
const char *label_check_value(const char *value);
/* Returns NULL, or why the label was left out. */
const char *custom_labels_add(struct custom_labels *labels, const char *key, const char *value);

/* Takes the next label off `text`, which may be NULL. False at the end. The text may come from a
 * file, so a line that custom_labels_add() would refuse is passed over. */
bool custom_labels_next(const char **text, struct custom_label *label);

#endif
