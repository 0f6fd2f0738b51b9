/*
 * An input's bytes: a mapped file, or a stream as it arrives. gzip is undone, and text that starts
 * with a byte-order mark comes as UTF-8 without it.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct source {
    const char *name; /* for messages */
    const uint8_t *data;
    size_t size;
    bool complete;  /* false while a stream may hold more */
    bool was_cut;   /* its gzip stream ends early */
    int fd;         /* the stream, or -1 */
    uint32_t owner; /* the uid of a named file; else 0 */
    bool mapped;
    size_t mark_size; /* of the byte-order mark just before `data` */
    struct buffer held;
};

/* "-" is standard input. Of a stream, enough is read to tell its format. */
struct error *source_open(struct source *source, const char *path) MUST_CHECK;
/* Borrows `data`. */
struct error *source_over(struct source *source, const char *name, const void *data, size_t size)
    MUST_CHECK;
void source_deinit(struct source *source);

/* May move `data`. */
struct error *source_read_all(struct source *source) MUST_CHECK;
/* Gives back the pages of a mapped file. They come back when they are next needed. */
void source_release_pages(const struct source *source);
