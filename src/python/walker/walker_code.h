/*
 * The walker's dealings with code objects. The allocator soon hands a dead function's address, and
 * those of its name and file, to the next one. So a key also holds the serial number that CPython
 * gives code from 3.12 on, and failing that, a hash of the text of both names.
 */
#pragma once

#include "python/walker/walker_state.h"

#define PYTHON_LONGEST_TEXT 16384U /* in characters */
#define PYTHON_TEXT_PEEK 128U
#define PYTHON_HASHED_WORDS 10U       /* what follows the header in a peek */
#define PYTHON_COROUTINE_FLAGS 0x180U /* CO_COROUTINE and CO_ITERABLE_COROUTINE */

PYTHON_INLINE uint64_t python_mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15U;
    return hash ^ (hash >> 29);
}

/*
 * Reads the start of a str into walker->object, and sets part_address and part_left to its
 * characters. Returns their width, or 0. The page after the object may be missing.
 */
PYTHON_INLINE uint32_t python_open_text(struct python_walker *walker, uint64_t text)
{
    const struct python_layout *layout = &walker->target.layout;
    if (!python_host_read(walker, walker->object, PYTHON_TEXT_PEEK, text) &&
        !python_read(walker, walker->object, LEAST_PAGE_SIZE - text % LEAST_PAGE_SIZE,
                     PYTHON_TEXT_PEEK, text))
        return 0;
    uint32_t state =
        PYTHON_HALF(walker->object, layout->text_state) >> (layout->text_kind_shift & 31);
    uint32_t width = state & 7;
    bool is_compact = state & 8;
    bool is_ascii = state & 16;
    if (!is_compact)
        walker->part_address = PYTHON_WORD(walker->object, layout->text_compact_data);
    else
        walker->part_address =
            text + (is_ascii ? layout->text_ascii_data : layout->text_compact_data);
    uint64_t length = PYTHON_WORD(walker->object, layout->text_length);
    walker->part_left = python_smaller(length, PYTHON_LONGEST_TEXT) * width;
    return width;
}

/*
 * Hashes a str: the hash that it keeps once interned, or else its length and its last characters.
 * Reads are most of a walk's cost, and one brings in the whole of most names.
 */
PYTHON_APART uint64_t python_hash_text(struct python_walker *walker, uint64_t text)
{
    if (!walker || !python_open_text(walker, text))
        return 0;
    uint64_t hash = PYTHON_WORD(walker->object, walker->target.layout.text_length + 8);
    if (hash != ~(uint64_t)0)
        return hash;
    hash = walker->part_left;
    uint64_t size = hash;
    uint64_t offset = walker->part_address - text;
    if (offset > PYTHON_TEXT_PEEK || offset + size > PYTHON_TEXT_PEEK) {
        offset = 0;
        size = python_smaller(size, PYTHON_HASHED_WORDS * sizeof(python_word));
        python_read(walker, walker->object, size, PYTHON_OBJECT_SIZE,
                    walker->part_address + hash - size);
    }
    for (uint64_t done = 0; done < size && done < PYTHON_HASHED_WORDS * sizeof(python_word);
         done += sizeof(python_word)) {
        uint64_t word = PYTHON_WORD(walker->object, offset + done);
        uint64_t left = python_opaque(size - done);
        if (left < sizeof word)
            return python_mix(hash, word << (64 - 8 * left));
        hash = python_mix(hash, word);
    }
    return hash;
}

/* A program that embeds libpython may hold a copy of PyCode_Type, which has the same tp_name. */
PYTHON_INLINE bool python_is_code_type(struct python_walker *walker, uint64_t type)
{
    if (type == walker->target.code_type)
        return true;
    uint64_t name_offset = walker->target.layout.type_name;
    uint64_t name = python_read_word(walker, type + name_offset);
    return name && name == python_read_word(walker, walker->target.code_type + name_offset);
}

/* Reads a code object into walker->code. False if there is none at `address`. */
PYTHON_INLINE bool python_read_code(struct python_walker *walker, uint64_t address)
{
    const struct python_layout *layout = &walker->target.layout;
    uint64_t size = python_larger(layout->code_bytecode, layout->code_lines + 8);
    return python_read(walker, walker->code, size, PYTHON_OBJECT_SIZE, address) &&
           python_is_code_type(walker, PYTHON_WORD(walker->code, layout->object_type));
}

/* The key of the code in walker->code. Never 0. */
PYTHON_INLINE uint64_t python_code_key(struct python_walker *walker, uint64_t address)
{
    const struct python_layout *layout = &walker->target.layout;
    uint64_t name = PYTHON_WORD(walker->code, layout->code_name);
    uint64_t file = PYTHON_WORD(walker->code, layout->code_file);
    uint64_t key = python_mix(python_mix(walker->salt, address), name);
    key = python_mix(python_mix(key, file), PYTHON_WORD(walker->code, layout->code_lines));
    key = python_mix(key, PYTHON_HALF(walker->code, layout->code_first_line));
    key = python_mix(key, PYTHON_HALF(walker->code, layout->code_stack_size));
    /* The bytecode's length, or before 3.11 the counts of arguments. */
    key = python_mix(key, PYTHON_WORD(walker->code, layout->object_size));
    uint32_t version = layout->code_version ? PYTHON_HALF(walker->code, layout->code_version) : 0;
    if (version)
        return python_mix(key, version) | 1;
    struct python_file_memo *known =
        &walker->files[python_opaque(python_mix(0, file) >> 40) % PYTHON_FILE_MEMOS];
    if (known->address != file || known->walk != walker->walk) {
        known->address = file;
        known->walk = walker->walk;
        known->hash = python_hash_text(walker, file);
    }
    key = python_mix(key, known->hash);
    return python_mix(key, python_hash_text(walker, name)) | 1;
}

static long python_piece_step(uint64_t turn, void *context)
{
    struct python_walker *walker = *(struct python_walker **)context;
    uint32_t size = python_smaller(walker->part_left, PYTHON_PIECE_SIZE);
    if (!python_read(walker, walker->piece.data, size, PYTHON_PIECE_SIZE, walker->part_address)) {
        walker->is_unread = true;
        return PYTHON_STOP;
    }
    walker->piece.header.offset = turn * PYTHON_PIECE_SIZE;
    walker->piece.header.size = size;
    if (!python_host_emit(walker, size)) {
        walker->is_refused = true;
        return PYTHON_STOP;
    }
    walker->part_address += size;
    walker->part_left -= size;
    return walker->part_left ? PYTHON_GO_ON : PYTHON_STOP;
}

/* Like python_open_text, for the line table of walker->code. */
PYTHON_INLINE uint32_t python_open_lines(struct python_walker *walker)
{
    const struct python_layout *layout = &walker->target.layout;
    uint64_t table = PYTHON_WORD(walker->code, layout->code_lines);
    if (!python_host_read(walker, walker->object, 8, table + layout->object_size))
        return 0;
    walker->part_address = table + layout->bytes_data;
    walker->part_left = python_smaller(PYTHON_WORD(walker->object, 0), PYTHON_LONGEST_PART);
    return layout->minor;
}

static long python_part_step(uint64_t part, void *context)
{
    struct python_walker *walker = *(struct python_walker **)context;
    const struct python_layout *layout = &walker->target.layout;
    walker->piece.header.part = part;
    uint64_t member = part == PYTHON_PART_NAME ? layout->code_name : layout->code_file;
    walker->piece.header.width = part == PYTHON_PART_LINES
                                     ? python_open_lines(walker)
                                     : python_open_text(walker, PYTHON_WORD(walker->code, member));
    if (walker->piece.header.width)
        PYTHON_REPEAT(PYTHON_LONGEST_PART / PYTHON_PIECE_SIZE, python_piece_step, walker);
    else
        walker->is_unread = true;
    return python_stop_if(walker->is_refused);
}

/* Passes on the pieces of walker->code. False if some found no room. */
PYTHON_INLINE bool python_describe_code(struct python_walker *walker, uint64_t address,
                                        uint64_t key)
{
    struct python_piece_header *header = &walker->piece.header;
    header->key = key;
    header->address = address;
    header->pid = walker->pid;
    header->first_line = (int32_t)PYTHON_HALF(walker->code, walker->target.layout.code_first_line);
    walker->is_unread = walker->is_refused = false;
    PYTHON_REPEAT(PYTHON_PART_COUNT, python_part_step, walker);
    if (walker->is_refused || !walker->is_unread)
        return !walker->is_refused;
    header->part = PYTHON_PART_UNREAD;
    header->size = 0;
    return python_host_emit(walker, 0);
}

/* The mark stays odd, and is the key itself in epoch 0. */
PYTHON_INLINE uint64_t python_mark(const struct python_walker *walker, uint64_t key)
{
    return key + 2 * (uint64_t)walker->epoch;
}

/* Fills `memo` for the code object at `address`. False if there is none. */
PYTHON_INLINE bool python_meet_code(struct python_walker *walker, uint64_t address,
                                    struct python_memo *memo)
{
    if (!python_read_code(walker, address))
        return false;
    memo->address = address;
    memo->walk = walker->walk;
    memo->proof = 0;
    memo->coroutine_flags =
        PYTHON_HALF(walker->code, walker->target.layout.code_flags) & PYTHON_COROUTINE_FLAGS;
    memo->bytecode_copies = PYTHON_WORD(walker->code, walker->target.layout.code_bytecode_copies);
    memo->key = python_code_key(walker, address);
    uint64_t mark = python_mark(walker, memo->key);
    if (mark == memo->described_mark)
        return true;
    if (python_host_knows(walker, mark))
        memo->described_mark = mark;
    else if (python_describe_code(walker, address, memo->key))
        python_host_remember(walker, mark);
    return true;
}
