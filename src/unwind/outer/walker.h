/*
 * Captures what outer/capture.h describes, while the thread cannot run. It is compiled into the BPF
 * program, the agents and the watcher. It only gathers memory, and the unwinder judges it.
 *
 * The host defines outer_host_read. For each sample it calls outer_begin, copies the stack up to
 * outer_top_of, tells outer_note_copy of each copy, and calls outer_capture.
 */
#pragma once

#include <stdbool.h>

#include "arch/go_target.h"
#include "unwind/outer/capture.h"

enum {
    OUTER_GO_LIMIT = 64 << 10,
    OUTER_LINKS_END = 96 << 10, /* the links share this with the Go stack */
    OUTER_TAIL_LIMIT = 16 << 10,
    OUTER_DATA_SIZE = OUTER_LINKS_END + OUTER_TAIL_LIMIT,
    OUTER_PIECE = 4096, /* no page is smaller */
    OUTER_STEP_LIMIT = 20000,
    OUTER_SWITCH_LIMIT = 8,
    OUTER_SAVED_SIZE = 64, /* the registers that a function saves lie just below its link */
    OUTER_SEARCH_SIZE = 4096,
    OUTER_LOWEST_ADDRESS = 64 << 10,
};

/* Words of Go's `g`, which are the same in all versions, and a bound on the size of its `m`. */
enum { GO_STACK_LOW, GO_STACK_HIGH, GO_M = 6, GO_SAVED_SP, GO_SAVED_PC };
/* The saved link register is in one of these. Where it is the second, the first is 0. */
enum { GO_SAVED_LINK = 11, GO_OLD_SAVED_LINK, GO_WORDS };
enum { GO_M_SIZE = 1024 };

/* The state of the loops is kept here, where BPF's verifier does not follow it. */
struct outer_walker {
    struct go_target go; /* the host sets this */
    uint64_t goroutine[GO_WORDS], system[GO_WORDS];
    uint64_t is_pure_go; /* the thread is not the C library's */
    uint64_t is_32_bit;
    struct stack_extent copies[3];
    uint64_t cut_start, cut_top; /* of the stack whose copy is too short; the top is 0 if unknown */
    uint64_t from, to;           /* of the copy under way */
    struct frame_link link;
    uint64_t next_link, next_search, chain_length, longest_chain, switches;
    uint64_t size; /* of `data` */
    struct outer_header header;
    uint8_t data[OUTER_DATA_SIZE + OUTER_PIECE];
};

static bool outer_host_read(struct outer_walker *walker, void *to, uint32_t size, uint64_t from);

#define OUTER_INLINE static inline __attribute__((always_inline))
enum { OUTER_GO_ON, OUTER_STOP };

#ifdef __bpf__
#define OUTER_REPEAT(most, step, walker) bpf_loop(most, step, &(struct outer_walker *){walker}, 0)
#else
#define OUTER_REPEAT(most, step, walker)                                                           \
    for (uint64_t nth = 0; nth < (most) && !step(nth, &(struct outer_walker *){walker}); nth++)    \
    continue
#endif

/* Hides a value from the compiler, which would else drop a bound that the verifier needs. */
OUTER_INLINE uint64_t outer_opaque(uint64_t value)
{
    __asm__ volatile("" : "+r"(value));
    return value;
}

OUTER_INLINE uint64_t outer_word(struct outer_walker *walker, uint64_t address)
{
    uint64_t word = 0;
    return outer_host_read(walker, &word, sizeof word, address) ? word : 0;
}

OUTER_INLINE bool outer_read_g(struct outer_walker *walker, uint64_t *g, uint64_t address,
                               uint64_t m)
{
    if (address && outer_host_read(walker, g, GO_WORDS * sizeof *g, address) && g[GO_M] == m)
        return true;
    g[GO_STACK_LOW] = g[GO_STACK_HIGH] = g[GO_SAVED_SP] = 0;
    return false;
}

OUTER_INLINE bool outer_is_on(const uint64_t *g, uint64_t address)
{
    return address - g[GO_STACK_LOW] < g[GO_STACK_HIGH] - g[GO_STACK_LOW];
}

/* A thread inherits its maker's registers, so `g` counts only on its own stack or its thread's. */
OUTER_INLINE uint64_t outer_m_by_register(struct outer_walker *walker, uint64_t g, uint64_t sp)
{
    uint64_t *words = walker->goroutine;
    uint64_t m = outer_word(walker, g + GO_M * sizeof g);
    return m && outer_read_g(walker, words, g, m) &&
                   (outer_is_on(words, sp) ||
                    (outer_read_g(walker, words, outer_word(walker, m), m) &&
                     outer_is_on(words, sp)))
               ? m
               : 0;
}

/* `go_register` is HOST_GO_REGISTER of the thread, or 0 where Go is sure to have C beside it. */
OUTER_INLINE void outer_begin(struct outer_walker *walker, uint64_t thread_pointer,
                              uint64_t go_register, uint64_t sp, bool is_32_bit)
{
    walker->is_32_bit = is_32_bit;
    walker->is_pure_go = walker->cut_start = 0;
    walker->copies[0].size = walker->copies[1].size = walker->copies[2].size = 0;
    uint64_t m = 0;
    if (walker->go.curg_offset && thread_pointer) {
        uint64_t place = walker->go.offset_address;
        uint64_t offset = walker->go.offset + (place ? outer_word(walker, place) : 0);
        uint64_t g = outer_word(walker, thread_pointer + offset);
        m = g ? outer_word(walker, g + GO_M * sizeof g) : 0;
    }
    bool is_by_register = !m && walker->go.curg_offset && go_register;
    if (is_by_register)
        m = outer_m_by_register(walker, go_register, sp);
    bool is_go = outer_read_g(walker, walker->system, m ? outer_word(walker, m) : 0, m);
    outer_read_g(walker, walker->goroutine,
                 is_go ? outer_word(walker, m + walker->go.curg_offset) : 0, m);
    walker->is_pure_go = is_go && (is_by_register || thread_pointer - m < GO_M_SIZE);
}

/* The top of the stack that holds `sp`, if Go made that stack; else 0. */
OUTER_INLINE uint64_t outer_top_of(const struct outer_walker *walker, uint64_t sp)
{
    if (outer_is_on(walker->goroutine, sp))
        return walker->goroutine[GO_STACK_HIGH];
    return walker->is_pure_go && outer_is_on(walker->system, sp) ? walker->system[GO_STACK_HIGH]
                                                                 : 0;
}

/* `number` is 0 or 1. `top` is that of the stack, or 0 if it is not known. */
OUTER_INLINE void outer_note_copy(struct outer_walker *walker, unsigned number,
                                  struct stack_extent copy, uint64_t top)
{
    walker->copies[number] = copy;
    if (copy.size && top - (copy.address + copy.size) >= sizeof top) {
        walker->cut_start = copy.address;
        walker->cut_top = top;
    }
}

OUTER_INLINE bool outer_is_copied(const struct outer_walker *walker, uint64_t address,
                                  uint64_t size)
{
    bool is_copied = false;
    for (unsigned i = 0; i < 3; i++) {
        uint64_t offset = address - walker->copies[i].address;
        is_copied |= offset < walker->copies[i].size && size <= walker->copies[i].size - offset;
    }
    return is_copied;
}

static long outer_copy_piece(uint64_t turn __attribute__((unused)), void *context)
{
    struct outer_walker *walker = *(struct outer_walker **)context;
    uint64_t left = walker->to - walker->from;
    uint64_t room = OUTER_PIECE - walker->from % OUTER_PIECE;
    uint64_t size = outer_opaque(left < room ? left : room);
    uint64_t offset = outer_opaque(walker->size);
    if (!size || size > OUTER_PIECE || offset > OUTER_DATA_SIZE ||
        !outer_host_read(walker, walker->data + offset, size, walker->from))
        return OUTER_STOP;
    walker->from += size;
    walker->size += size;
    return OUTER_GO_ON;
}

OUTER_INLINE void outer_copy(struct outer_walker *walker, struct stack_extent *copy, uint64_t from,
                             uint64_t top, uint64_t limit)
{
    copy->address = walker->from = from & ~UINT64_C(7);
    walker->to = walker->from + ((top - from < limit ? top - from : limit) & ~UINT64_C(7));
    OUTER_REPEAT(OUTER_GO_LIMIT / OUTER_PIECE + 1, outer_copy_piece, walker);
    copy->size = walker->from - copy->address;
}

OUTER_INLINE void outer_copy_go_stack(struct outer_walker *walker, uint64_t sp, uint64_t system_top)
{
    uint64_t from = walker->goroutine[GO_SAVED_SP];
    uint64_t top = walker->goroutine[GO_STACK_HIGH];
    if (!outer_is_on(walker->goroutine, sp) && outer_is_on(walker->goroutine, from) &&
        !outer_is_copied(walker, top - sizeof top, 1)) {
        walker->header.goroutine_pc = walker->goroutine[GO_SAVED_PC];
        walker->header.goroutine_link =
            walker->goroutine[GO_SAVED_LINK] ?: walker->goroutine[GO_OLD_SAVED_LINK];
    } else {
        /* C code that has called Go waits on the thread's own stack. */
        from = walker->is_pure_go ? 0 : walker->system[GO_SAVED_SP];
        top = system_top;
        if (!from || outer_is_on(walker->system, sp) || outer_is_copied(walker, from, 1))
            return;
    }
    outer_copy(walker, &walker->header.go_stack, from, top, OUTER_GO_LIMIT);
    outer_note_copy(walker, 2, walker->header.go_stack, top);
}

/*
 * A function without a frame pointer may have put the register to other use. Its callers' chain
 * then starts at some word near the leaf, so each that points up the stack is tried.
 */
OUTER_INLINE long outer_search(struct outer_walker *walker)
{
    uint64_t place = walker->cut_start + walker->next_search;
    if (walker->longest_chain > 1 || !walker->cut_start || !walker->cut_top ||
        walker->next_search >= OUTER_SEARCH_SIZE)
        return OUTER_STOP;
    uint64_t word = outer_word(walker, place);
    word = walker->is_32_bit ? (uint32_t)word : word;
    walker->next_search += walker->is_32_bit ? 4 : 8;
    walker->next_link = word > place && word < walker->cut_top ? word : 0;
    walker->chain_length = 0;
    return OUTER_GO_ON;
}

static long outer_follow_link(uint64_t turn __attribute__((unused)), void *context)
{
    struct outer_walker *walker = *(struct outer_walker **)context;
    struct frame_link *link = &walker->link;
    uint64_t address = link->address = walker->next_link;
    if (address < OUTER_LOWEST_ADDRESS || address % 4 ||
        !outer_host_read(walker, link->words, sizeof link->words, address))
        return outer_search(walker);
    uint64_t next = walker->is_32_bit ? (uint32_t)link->words[0] : link->words[0];
    uint64_t return_address = walker->is_32_bit ? link->words[0] >> 32 : link->words[1];
    if (return_address < OUTER_LOWEST_ADDRESS)
        return outer_search(walker);
    /* A chain leads down only to another stack, and a guessed one never does. */
    bool is_guessed = walker->next_search;
    bool goes_on = next > address ? !is_guessed || next < walker->cut_top
                                  : !is_guessed && address - next > OUTER_PIECE &&
                                        walker->switches++ < OUTER_SWITCH_LIMIT;
    walker->next_link = goes_on ? next : 0;
    if (outer_is_copied(walker, address, sizeof link->words))
        return OUTER_GO_ON;
    uint64_t offset = outer_opaque(walker->size);
    if (offset > OUTER_LINKS_END - sizeof *link)
        return OUTER_STOP;
    *(struct frame_link *)(walker->data + offset) = *link;
    walker->size += sizeof *link;
    walker->header.link_count++;
    /* The register may have pointed at any data, which is no reason to give up the search. */
    if (walker->cut_top && address - walker->cut_start >= walker->cut_top - walker->cut_start)
        return OUTER_GO_ON;
    if (++walker->chain_length > walker->longest_chain) {
        walker->longest_chain = walker->chain_length;
        /* The page below may never have been touched. */
        uint64_t room = address % OUTER_PIECE;
        walker->header.tail.address = address - (room < OUTER_SAVED_SIZE ? room : OUTER_SAVED_SIZE);
    }
    return OUTER_GO_ON;
}

/*
 * Returns the size of the capture, which starts at `header`; 0 if there is nothing to add. `sp` is
 * of the code that a signal handler has interrupted, if any. `system_top` is the top of the stack
 * that holds system[GO_SAVED_SP], or 0. With `stays_on_stack`, a whole copy needs no links.
 */
OUTER_INLINE uint64_t outer_capture(struct outer_walker *walker, uint64_t sp,
                                    uint64_t frame_pointer, uint64_t system_top,
                                    bool stays_on_stack)
{
    walker->header = (struct outer_header){.link_count = 0};
    walker->size = 0;
    if (walker->system[GO_STACK_HIGH])
        outer_copy_go_stack(walker, sp, system_top);
    else if (stays_on_stack && !walker->cut_start)
        return 0;
    walker->next_link = frame_pointer;
    walker->next_search = walker->chain_length = walker->longest_chain = walker->switches = 0;
    walker->cut_top = walker->cut_start ? walker->cut_top : 0;
    OUTER_REPEAT(OUTER_STEP_LIMIT, outer_follow_link, walker);
    if (walker->longest_chain && walker->cut_start)
        outer_copy(walker, &walker->header.tail, walker->header.tail.address, walker->cut_top,
                   OUTER_TAIL_LIMIT);
    return walker->size ? sizeof walker->header + walker->size : 0;
}
