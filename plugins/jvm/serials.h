/* What differs from run to run in the names of generated classes and methods. */
#ifndef JVM_SERIALS_H
#define JVM_SERIALS_H

/* Both cut it out in place. The class's packages are parted by dots. */
void serials_cut_from_class(char *name);
void serials_cut_from_method(char *name);

#endif
