/* Built without optimisation, each file that includes this has its own copy of `relay`. */
#ifndef NAMESAKES_COMMON_H
#define NAMESAKES_COMMON_H

#ifdef __cplusplus
extern "C" {
#endif

void park(void);
void *reader(void *unused);
void *writer(void *unused);

#ifdef __cplusplus
}
#endif

static inline void relay(void)
{
    park();
}

#endif
