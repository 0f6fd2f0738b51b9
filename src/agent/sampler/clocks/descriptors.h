/*
 * The agent takes the lowest free descriptor for a moment, while other threads run on. One of
 * them may count on that number: it may `dup2` onto it, close it blindly, or reopen a standard
 * stream. So the wrappers of those calls wait for the moment to pass, and keep the next one off.
 */
#pragma once

#include <stdbool.h>

/* Forks wait too, as a child's copy of the descriptor would keep the parent's clock alive. */
void descriptors_begin_fork(void);
void descriptors_end_fork(void);
/* In the child of a fork. */
void descriptors_forget_threads(void);

/* With signals blocked. If true, the thread may open a descriptor until it ends the borrowing. */
bool descriptors_begin_borrowing(void);
void descriptors_end_borrowing(void);
