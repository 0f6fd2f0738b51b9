/*
 * Spares the reading of a code object that has been met before. Within one walk its address is
 * enough. In a later walk another may have taken its place, so the memo holds only with a proof:
 *
 *     from 3.14   The interpreter counts the code objects that it frees, and the count is the same.
 *     3.11        The frame's function has the same serial number. The interpreter gives one to
 * each function whose calls it specializes, and takes it away if the code is replaced.
 *
 * 3.12 and 3.13 need one read for a code object in any case, and older versions have no such proof.
 * Every proof includes the walk's era, which stands for all else that must be the same.
 */
#pragma once

#include "python/walker/walker_code.h"

#define PYTHON_NO_ERA 2 /* proofs and other eras are odd */
/* A function without a serial number is looked at again in one of this many walks. */
#define PYTHON_WALKS_PER_LOOK 16

/*
 * The count of freed code starts again with each interpreter. So it is trusted only while there has
 * been a single one, which runs a main program, as python3 does and few embedding programs do.
 * Without the GIL, a code object's copies of its bytecode can move.
 */
PYTHON_INLINE uint64_t python_find_era(struct python_walker *walker)
{
    const struct python_layout *layout = &walker->target.layout;
    uint64_t era = python_mix(walker->salt, walker->epoch);
    if (!walker->interrupts || layout->is_free_threaded)
        return PYTHON_NO_ERA;
    if (layout->function_version)
        return era | 1;
    if (!layout->interpreter_freed_codes || walker->interpreters_made != 1)
        return PYTHON_NO_ERA;
    uint64_t freed = 0;
    if (!python_read_word(walker, walker->main_interpreter + layout->interpreter_main_thread) ||
        !python_host_read(walker, &freed, sizeof freed,
                          walker->main_interpreter + layout->interpreter_freed_codes)) {
        walker->thread.samples_outside_main++;
        return PYTHON_NO_ERA;
    }
    return python_mix(python_mix(era, walker->thread.samples_outside_main), freed) | 1;
}

/* The memo of the code at `address` if there is one, and else the one to give up for it. */
PYTHON_INLINE struct python_memo *python_memo_for(struct python_walker *walker, uint64_t address)
{
    struct python_memo *pair =
        walker->memos[python_opaque(python_mix(walker->salt, address) >> 40) % PYTHON_MEMO_PAIRS];
    uint64_t is_second =
        pair[0].address != address && (pair[1].address == address || pair[1].walk < pair[0].walk);
    return &pair[python_opaque(is_second) & 1];
}

PYTHON_INLINE uint64_t python_serial_proof(const struct python_walker *walker, uint32_t serial)
{
    return serial ? walker->era + 2 * (uint64_t)serial : 0;
}

/* Whether `memo` tells of the code at `address`, which a frame of `function` runs. */
PYTHON_INLINE bool python_recall(struct python_walker *walker, struct python_memo *memo,
                                 uint64_t address, uint64_t function)
{
    if (memo->address != address)
        return false;
    if (memo->walk == walker->walk)
        return true;
    if (!memo->proof)
        return false;
    uint64_t proof = walker->era;
    uint64_t offset = walker->target.layout.function_version;
    if (offset)
        proof = python_serial_proof(walker, python_read_word(walker, function + offset));
    if (proof != memo->proof)
        return false;
    memo->walk = walker->walk;
    walker->coroutine_flags |= memo->coroutine_flags;
    return true;
}

/* A leaf on its way out may have let go of its code, and a name may have yet to be passed on. */
PYTHON_INLINE void python_keep_memo(struct python_walker *walker, struct python_memo *memo,
                                    uint64_t function)
{
    const struct python_layout *layout = &walker->target.layout;
    if (walker->era == PYTHON_NO_ERA || !walker->stack.count ||
        memo->described_mark != python_mark(walker, memo->key))
        return;
    if (!layout->function_version)
        memo->proof = walker->era;
    else if ((walker->walk + (memo->key >> 32)) % PYTHON_WALKS_PER_LOOK == 0 &&
             python_read(walker, walker->object, layout->function_version + 4, PYTHON_OBJECT_SIZE,
                         function) &&
             PYTHON_WORD(walker->object, layout->function_code) == memo->address)
        memo->proof =
            python_serial_proof(walker, PYTHON_HALF(walker->object, layout->function_version));
}
