/* Walks the records of a file or a stream: unpacked, and in order of time. */
#pragma once

#include "perfdata/order.h"

struct perfdata_stream {
    /* The input from its first byte on: all of it, or as much as has come if `read` is set. */
    const uint8_t *data;
    size_t size;
    /* Gives further bytes, or none at the end. */
    struct error *(*read)(void *context, void *room, size_t size, size_t *got);
    /* Tells now and then how many bytes are passed, and from where records wait. May be NULL. */
    void (*advance)(void *context, uint64_t offset, uint64_t needed_from);
    /* Gets every record, those that describe the file too, once `file` has taken them in. */
    record_handler *deliver;
    void *context;
    bool header_only; /* stop when the description of the file is over */

    /* Results. */
    bool ends_early;
    uint64_t whole_until; /* the offset after the last whole record */
};

struct error *perfdata_stream_run(struct perfdata_stream *stream, struct perfdata_file *file)
    MUST_CHECK;
