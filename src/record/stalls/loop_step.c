#include "record/stalls/loop_step.h"

#include "base/text.h"

/* Before 3.11 a function's name is without its class. */
static bool is_method(const struct python_codes *codes, const struct mixed_frame *frame,
                      const char *file, const char *method)
{
    if (frame->kind != MIXED_PYTHON || frame->place.function >= codes->functions.count)
        return false;
    const struct python_function *function = &codes->functions.items[frame->place.function];
    const char *name = string_text(&codes->strings, function->name);
    return (text_equals(name, method) || text_equals(name, strchr(method, '.') + 1)) &&
           text_ends_with(string_text(&codes->strings, function->file), file);
}

static bool has_method(const struct python_codes *codes, const mixed_frame_vec *frames,
                       const char *file, const char *method)
{
    vec_for_each (frame, frames)
        if (is_method(codes, frame, file, method))
            return true;
    return false;
}

/* uvloop has no Python frames. While it waits for events, it calls only the C library. */
static bool is_called_by_uvloop(const struct traced_process *process, const mixed_frame_vec *frames)
{
    const struct python_interpreter *python = &process->python->interpreter;
    bool has_python = false, has_interpreter = false, is_first = true;
    vec_for_each (frame, frames) {
        has_python |= frame->kind == MIXED_PYTHON;
        if (frame->kind != MIXED_NATIVE)
            continue;
        if (frame->pc >= python->code_start && frame->pc < python->code_end) {
            has_interpreter = true;
            continue;
        }
        const struct mapping *mapping = address_space_find(process->space, frame->pc);
        if (!mapping || !strstr(mapping->binary->path, "/uvloop/loop."))
            continue;
        if (has_python || (is_first && has_interpreter))
            return true;
        is_first = false;
    }
    return false;
}

uint64_t loop_step_of(struct task_table *tasks, const struct traced_process *process,
                      struct python_frames python, const mixed_frame_vec *frames)
{
    struct python_frames tail = python_frames_tail(python);
    if (!tail.count || !process->python)
        return 0;
    const struct python_codes *codes = &tasks->mixer.codes;
    /* Every cell of a notebook holds up the kernel's loop, and is meant to. */
    if (has_method(codes, frames, "IPython/core/interactiveshell.py", "InteractiveShell.run_code"))
        return 0;
    if (tail.count > 1)
        return tail.items->key;
    if (!has_method(codes, frames, "asyncio/events.py", "Handle._run") &&
        !is_called_by_uvloop(process, frames))
        return 0;
    if (!tasks->met_unknown_task &&
        (tail.items->address || has_method(codes, frames, "asyncio/tasks.py", "Task.__step"))) {
        tasks->met_unknown_task = true;
        observer_note(tasks->observer,
                      "process %d has asyncio tasks of a class or layout that corecut does not "
                      "know, so their stacks do not show who awaits them",
                      process->pid);
    }
    return tail.items->key;
}
