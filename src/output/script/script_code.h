/* The fields of `script` that come from the program's files: the instruction and the source line.
 */
#pragma once

#include "base/containers/map.h"
#include "model/sample.h"
#include "profile/annotate/source_file.h"
#include "symbols/binary_store.h"

/* Set `search` and zero the rest. */
struct code_reader {
    struct binary_store_options search; /* its date also holds for sources */

    struct binary_store *store;
    struct map binaries;   /* by module */
    struct map sources;    /* by the id of the path */
    struct map last_lines; /* by thread */
};

void code_reader_deinit(struct code_reader *reader);
/* " ilen: 2 insn: 89 c8", as far as `fields` asks, and the binary is at hand. */
void code_reader_add_instruction(struct code_reader *reader, struct buffer *out,
                                 const struct catalog *catalog, const struct sample *sample,
                                 unsigned fields);
/* A line with the frame's source, unless it is the one that the thread showed last. */
void code_reader_add_source(struct code_reader *reader, struct buffer *out,
                            const struct catalog *catalog, frame_id frame, int32_t tid);
