/* The rule for leaving the frame at each address, worked out once. A zeroed cache is empty. */
#pragma once

#include "arch/arch.h"
#include "base/containers/hash_index.h"
#include "object/dwarf/frame_table.h"

enum rule_kind {
    RULE_COMPACT, /* nearly all are */
    RULE_ROW,
    RULE_ROOT,
    RULE_NONE,
    RULE_NO_CALLER, /* the address cannot be a return address */
};

/* What a rule is wanted for. */
enum rule_use {
    FOR_RETURN_ADDRESS = 1 << 0,
    BY_ANALYSIS = 1 << 1,           /* the call frame information led astray, so pass it over */
    WITHOUT_FRAME_POINTER = 1 << 2, /* the register is not known, so use SP if that can be done */
    AT_END_OF_CHAIN = 1 << 3,       /* only whether the function is as good as the root */
};

enum { PRESERVED_COUNT = 11 };

struct rule {
    const struct frame_table *table;
    uint64_t address;
    uint8_t use, kind;
    bool is_described : 1;  /* by call frame information, or by Go's table */
    bool is_not_called : 1; /* returned to without a call, so named by the address itself */
    bool follows_clone : 1;
    bool has_link : 1;   /* the frame pointer is its own, though the rule goes by SP */
    uint8_t go_role : 3; /* enum go_role */
    /* RULE_COMPACT: the return address and the saved registers lie near the CFA. */
    uint8_t cfa_register;
    union {
        int32_t cfa_offset;
        uint32_t row; /* RULE_ROW */
    };
    int16_t return_offset;
    uint8_t saved_count;
    struct {
        uint8_t number;
        int8_t words_from_cfa;
    } saved[PRESERVED_COUNT];
};

struct rule_cache {
    VEC(struct rule) rules;
    VEC(struct frame_row) rows;
    struct hash_index index;
};

void rule_cache_deinit(struct rule_cache *cache);
/* `code` must have a file for `arch`. The result lasts until the next call. */
const struct rule *rule_cache_get(struct rule_cache *cache, const struct arch *arch,
                                  const struct loaded_code *code, uint64_t pc, unsigned use);
/* Whether the frame holds the frame pointer just below the return address, and how far above SP. */
bool rule_find_link(const struct rule_cache *cache, const struct arch *arch,
                    const struct rule *rule, int64_t *height);
/* Runs the entry's instructions up to `address`. False if they are damaged. */
bool cfi_find_row(const struct frame_entry *entry, uint64_t address, struct frame_row *row);
