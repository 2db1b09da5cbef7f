/* ZGC moves objects while the program runs, and corrects a reference only when it is next loaded.
 */
#ifndef JVM_ZGC_H
#define JVM_ZGC_H

#include "jvm.h"

/* Where the object is that a coloured pointer refers to. */
uint64_t zgc_locate(struct jvm *jvm, struct sym_reader *reader, uint64_t pointer);

#endif
