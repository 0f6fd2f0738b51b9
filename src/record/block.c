#include "record/block.h"

#include "base/text.h"

bool block_is_at_edge(const struct python_codes *codes, const mixed_frame_vec *frames)
{
    vec_for_each (frame, frames) {
        if (frame->kind != MIXED_PYTHON || frame->place.function >= codes->functions.count)
            continue;
        const struct python_function *function = &codes->functions.items[frame->place.function];
        const char *file = string_text(&codes->strings, function->file);
        return text_ends_with(file, "corecut/_recorder.py") ||
               text_ends_with(file, "corecut/_block.py");
    }
    return false;
}
