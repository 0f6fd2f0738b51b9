/* The rules behind the findings. To add one, write it and list it in findings.c. */
#pragma once

#include "summary/findings/draft.h"

/* In costs.c: what the figures show. */
void find_no_own_code(struct draft *draft);
void find_importing(struct draft *draft);
void find_hot_spot(struct draft *draft);
void find_kernel(struct draft *draft);
void find_gil_waits(struct draft *draft);
void find_collecting(struct draft *draft);
void find_outside(struct draft *draft);

/* In awaits.c. */
void find_idle_loop(struct draft *draft);
/* Whether most of the function's cost is that of an event loop that it started, and not its own. */
bool mostly_runs_a_loop(const struct draft *draft, const struct own_function *own);
void find_idle_hub(struct draft *draft);

/* In flaws.c: what they leave out, and how far to trust them. */
void find_few_samples(struct draft *draft);
void find_waiting(struct draft *draft);
void find_idle(struct draft *draft);
void find_unsampled_time(struct draft *draft);
void find_missing_symbols(struct draft *draft);
void find_missing_lines(struct draft *draft);
void find_lost_samples(struct draft *draft);
void find_truncation(struct draft *draft);
void find_no_stacks(struct draft *draft);
void find_jit_flags(struct draft *draft);

/* True if chance alone could give any share, so that no other finding is worth telling. */
bool has_next_to_no_samples(const struct summary *summary);
