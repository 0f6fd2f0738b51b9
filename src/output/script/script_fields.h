/* Which fields a line of `script` has: perf's defaults for each kind of event, changed by -F. */
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"
#include "model/catalog.h"

enum script_field {
    FIELD_COMM = 1 << 0,
    FIELD_PID = 1 << 1,
    FIELD_TID = 1 << 2,
    FIELD_CPU = 1 << 3,
    FIELD_TIME = 1 << 4,
    FIELD_PERIOD = 1 << 5,
    FIELD_EVENT = 1 << 6,
    FIELD_TRACE = 1 << 7,
    FIELD_ADDR = 1 << 8,
    FIELD_DATA_SRC = 1 << 9,
    FIELD_WEIGHT = 1 << 10,
    FIELD_INS_LAT = 1 << 11,
    FIELD_IP = 1 << 12,
    FIELD_SYM = 1 << 13,
    FIELD_SYMOFF = 1 << 14,
    FIELD_DSO = 1 << 15,
    FIELD_SRCLINE = 1 << 16,
    FIELD_BRSTACK = 1 << 17,
    FIELD_BRSTACKSYM = 1 << 18,
    FIELD_DSOFF = 1 << 19,
    FIELD_INSN = 1 << 20,
    FIELD_INSNLEN = 1 << 21,
    FIELD_SRCCODE = 1 << 22,
};

#define CODE_FIELDS (FIELD_INSN | FIELD_INSNLEN | FIELD_SRCCODE)
#define BRANCH_FIELDS (FIELD_BRSTACK | FIELD_BRSTACKSYM)

/* An event's kind is its PERF_TYPE_*. Cache events share theirs with the types of other PMUs. */
enum { KIND_OTHER = PERF_TYPE_HW_CACHE, KIND_COUNT = PERF_TYPE_BREAKPOINT + 1 };

/* A zeroed choice gives the defaults. */
struct field_choice {
    struct {
        bool replaces_defaults;
        unsigned added, removed;
    } kinds[KIND_COUNT];
};

/* "comm,ip,sym", "+pid,-period" or "sw:ip,sym". May be called for each -F in turn. */
struct error *field_choice_parse(struct field_choice *choice, const char *text) MUST_CHECK;
/* The fields that an event of some kind could have. */
unsigned field_choice_all(const struct field_choice *choice);
/* Drops defaults that the input lacks. Fails if no event has a field that was asked for. */
struct error *field_choice_resolve(const struct field_choice *choice, const struct catalog *catalog,
                                   uint32_t event, bool bare_text, unsigned *result) MUST_CHECK;
