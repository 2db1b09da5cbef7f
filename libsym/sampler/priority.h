/* Raising the calling thread's priority, as far as that is allowed. Children don't inherit it. */
#ifndef SAMPLER_PRIORITY_H
#define SAMPLER_PRIORITY_H

/* For more than a fair share of the CPU. A priority that the user chose is left alone. */
void priority_take_more_time(void);

/* For a thread that works only for moments, and bounds its own share of the CPU. */
void priority_wake_at_once(void);

#endif
