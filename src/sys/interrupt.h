/* Turns Ctrl-C, TERM and HUP into a request to finish, which a loop looks at. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* From now on these signals end poll() and sleeps with EINTR; reads and writes carry on. */
void interrupt_catch(void);
/* How many were caught. A second one means that the user is tired of waiting. */
unsigned interrupt_count(void);
/* The same for SIGUSR2, which asks for something else than an end. */
void interrupt_catch_usr2(void);
/* True if one came since the last call. */
bool interrupt_take_usr2(void);
/* Sleeps, but wakes on a signal. */
void interrupt_sleep(uint64_t ns);

/* Passes caught signals on to `pid`, unless the terminal sent them to it too. 0 ends that. */
void interrupt_forward_to(pid_t pid);
