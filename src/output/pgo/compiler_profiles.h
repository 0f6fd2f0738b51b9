/* The formats that compilers and binary optimisers read. */
#pragma once

#include "pgo/source_profile.h"

void llvm_text_write(struct buffer *out, const struct source_profile *profile);
/* LLVM's extensible binary form. */
void llvm_binary_write(struct buffer *out, const struct source_profile *profile);
/* For -fauto-profile, in the version that the profile's GCC reads. */
void gcov_write(struct buffer *out, const struct source_profile *profile);
/* Pre-aggregated input. That cannot hold plain samples, so they go into BOLT's own fdata. */
void bolt_write(struct buffer *out, const struct flow_counts *flow, const struct target *target);
/* llvm-profgen's unsymbolized layout. `target` is NULL for addresses as recorded. */
void ranges_write(struct buffer *out, const struct flow_counts *flow, const struct target *target);
