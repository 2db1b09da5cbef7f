/* The sized structs of the public interface. Both libraries link their own copy of this. */
#ifndef BASE_SIZED_H
#define BASE_SIZED_H

#include <stddef.h>

/* Copies a caller's struct, which begins with its size, into ours. What the caller lacks is zero;
 * what we lack must be. A NULL `theirs` is all defaults. */
int sized_copy_in(void *ours, size_t our_size, const void *theirs);
/* Fills as much of a caller's struct as its size allows, and keeps that size. */
int sized_copy_out(void *theirs, const void *ours, size_t our_size);

#endif
