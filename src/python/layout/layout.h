/*
 * Where one build of CPython keeps what a profiler reads. Plain data, shared by the recorder, the
 * BPF program and the agent.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define PYTHON_OLDEST_MINOR 8
#define PYTHON_NEWEST_MINOR 15
/* The walker reads no more of any object. A power of two. */
#define PYTHON_OBJECT_SIZE 512
/* From 3.14 the low bits of a frame's reference are a tag, and with both set it holds no object. */
#define PYTHON_POINTER_TAGS 3U

/* Offsets in bytes. A member that a version lacks is 0. */
struct python_layout {
    uint16_t minor; /* of the version */
    uint16_t is_free_threaded;

    uint16_t runtime_interpreters;
    uint16_t runtime_gil; /* to 3.11, the GIL itself */
    uint16_t interpreter_next, interpreter_threads, interpreter_modules;
    uint16_t interpreter_evaluator; /* in 3.8, which has no function to set it */
    uint16_t interpreter_gil;       /* from 3.12, a pointer to the GIL */
    uint16_t interpreter_main_thread, interpreter_freed_codes; /* from 3.14 */
    uint16_t gil_holder, gil_locked, gil_size;

    uint16_t thread_next, thread_interpreter, thread_id;
    uint16_t thread_frame; /* the current frame; in 3.11 and 3.12, the current _PyCFrame */
    uint16_t thread_base_frame;
    uint16_t thread_data_top; /* the data stack's limit follows it */
    uint16_t thread_loop;     /* in 3.13, asyncio's running one; before, the dict that notes it */
    uint16_t cframe_frame, cframe_previous;

    uint16_t frame_previous, frame_code, frame_instruction, frame_owner, frame_bytecode_copy;
    uint16_t frame_function, function_version; /* in 3.11 */

    uint16_t object_type, object_size;
    uint16_t code_name, code_file, code_lines, code_first_line, code_stack_size, code_version;
    uint16_t code_flags, code_bytecode, code_bytecode_copies;
    uint16_t code_argument_count, code_keyword_count, frame_locals;
    uint16_t code_local_names, code_local_kinds; /* from 3.11, those of cells too */
    uint16_t code_cell_names, code_free_names;   /* to 3.10 */
    uint16_t bytes_data;
    uint16_t text_length, text_state, text_kind_shift, text_ascii_data, text_compact_data;

    uint16_t type_name, type_flags, type_instance_size, type_dict_offset, type_shared_keys;
    uint16_t int_size, int_digits;
    uint16_t dict_keys, dict_values, values_items;
    uint16_t dict_before_object; /* from 3.11, how far before an instance its dict is noted */
    uint16_t keys_size; /* of the hash table: its slots; from 3.11, the log2 of its bytes */
    uint16_t keys_kind, keys_count, keys_indices;

    /* Generators, coroutines and async generators begin alike. */
    uint16_t generator_frame; /* to 3.10 a pointer, 0 once it has ended; then the frame itself */
    uint16_t generator_state; /* from 3.11, an int8_t */
    uint16_t frame_state;     /* in 3.10 the same; before, whether it runs */
    /* Two values of that state. Those between them are suspended, and later ones have ended. */
    uint16_t generator_created, generator_running;
    uint16_t frame_values;     /* to 3.10 a pointer to the value stack; then the locals before it */
    uint16_t frame_values_top; /* in 3.10 to 3.13 an int that counts from there, else a pointer */
    uint16_t code_instructions; /* to 3.10, a bytes object */

    uint16_t builtin_self, method_self, function_code, function_closure;
    uint16_t cell_value, tuple_items, list_items, set_used, set_mask, set_table, weak_object;
    uint16_t type_base, function_name;
    uint16_t context_entered;
    uint16_t thread_context; /* its version follows it */
    uint16_t thread_task;    /* from 3.14, the asyncio task that runs */
};

/* An interpreter as one process has it loaded. `runtime` is 0 where there is none. */
struct python_target {
    uint64_t runtime;   /* _PyRuntime */
    uint64_t code_type; /* PyCode_Type */
    struct python_layout layout;
};
