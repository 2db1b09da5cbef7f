/* The choice between the methods of sampling. */
#ifndef SAMPLER_CHOICE_H
#define SAMPLER_CHOICE_H

#include "sampler/sampler.h"

/* These open a copy of `settings`, whose options, selection and context are set. They describe
 * what is wrong and return NULL if they can't. */

/* With the method of its options, or else the best that is allowed. It logs the choice. */
struct sampler *sampler_choose(const struct sampler *settings, struct sym_text *problem);
/* With that method, which is not SYM_SAMPLER_AUTO. */
struct sampler *sampler_try(uint32_t method, const struct sampler *settings,
                            struct sym_text *problem);

void sampler_free(struct sampler *sampler);

/* Begins the description of why the event can't be sampled. */
void sampler_begin_event_problem(const struct sampler *settings, struct sym_text *problem);

#endif
