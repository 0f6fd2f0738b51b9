/*
 * One thread unwinds the samples of all CPUs. When it falls behind, a full ring would cost samples
 * their stacks. So BPF then keeps only a random half of them, or a quarter and so on, and those
 * weigh as much more. Shares and totals stay true, as at a lower rate.
 */
#pragma once

#include <stdint.h>

/* Starts zeroed. */
struct overload {
    uint32_t halvings, most_halvings;
    uint64_t since, busy; /* the last change or look, and the time in passes since then */
    double last_use;
};

/* Notes a pass, which found this share of the ring in use. Returns the halvings from now on. */
uint32_t overload_note_pass(struct overload *overload, uint64_t start, uint64_t end, double use);
