"""Prints src/python/layout/layouts.inc from the headers of the CPython builds that are named.

    tools/python_layouts.py python3.8 python3.9 ... > src/python/layout/layouts.inc

From 3.13 an interpreter describes itself in _Py_DebugOffsets. The table then says where in that
struct each offset stands, and what to add to it. The same headers describe the free-threaded build.
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

PREAMBLE = """
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>
#include <internal/pycore_pystate.h>
#include <internal/pycore_context.h>
#if PY_MINOR_VERSION >= 9
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#endif
#if PY_MINOR_VERSION >= 13
#include <internal/pycore_tstate.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#endif
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_dict.h>
#include <internal/pycore_frame.h>
#include <internal/pycore_object.h>
#else
/* These versions install no header for it. */
struct _dictkeysobject {
    Py_ssize_t dk_refcnt, dk_size;
    void *dk_lookup;
    Py_ssize_t dk_usable, dk_nentries;
    char dk_indices[];
};
#endif

static int kind_shift(void)
{
    PyASCIIObject text = {.state.kind = 1};
    return __builtin_ctz(*(unsigned *)&text.state);
}
"""


def at(struct: str, member: str) -> str:
    return f"offsetof({struct}, {member})"


def common_members(minor: int) -> dict[str, str]:
    """The offsets that no version describes."""
    keys = "struct _dictkeysobject"
    members = {
        "minor": str(minor),
        "gil_holder": at("struct _gil_runtime_state", "last_holder"),
        "gil_locked": at("struct _gil_runtime_state", "locked"),
        "gil_size": "sizeof(struct _gil_runtime_state)",
        "text_kind_shift": "kind_shift()",
        "keys_size": at(keys, "dk_log2_index_bytes" if minor >= 11 else "dk_size"),
        "keys_count": at(keys, "dk_nentries"),
        "keys_indices": at(keys, "dk_indices"),
    }
    if minor >= 11:
        members["keys_kind"] = at(keys, "dk_kind")
        members["values_items"] = at("PyDictValues", "values")
        members["dict_before_object"] = (
            "4096 - (intptr_t)_PyObject_DictOrValuesPointer((PyObject *)4096)"
            if minor == 12
            else "-MANAGED_DICT_OFFSET"
        )
    if minor < 15:
        members["type_instance_size"] = at("PyTypeObject", "tp_basicsize")
        members["type_dict_offset"] = at("PyTypeObject", "tp_dictoffset")
        members["type_shared_keys"] = at("PyHeapTypeObject", "ht_cached_keys")
    return members


def coroutine_members(minor: int) -> dict[str, str]:
    """What leads from a suspended coroutine to what it awaits, and from a callback to its task."""
    members = {
        "generator_frame": at("PyGenObject", "gi_iframe" if minor >= 11 else "gi_frame"),
        "builtin_self": at("PyCFunctionObject", "m_self"),
        "method_self": at("PyMethodObject", "im_self"),
        "function_code": at("PyFunctionObject", "func_code"),
        "context_entered": at("PyContext", "ctx_entered"),
        "function_name": at("PyFunctionObject", "func_name"),
        "function_closure": at("PyFunctionObject", "func_closure"),
        "cell_value": at("PyCellObject", "ob_ref"),
        "tuple_items": at("PyTupleObject", "ob_item"),
        "list_items": at("PyListObject", "ob_item"),
        "set_used": at("PySetObject", "used"),
        "set_mask": at("PySetObject", "mask"),
        "set_table": at("PySetObject", "table"),
        "weak_object": at("PyWeakReference", "wr_object"),
        "type_base": at("PyTypeObject", "tp_base"),
    }
    if minor >= 10:
        members["generator_created"] = "FRAME_CREATED"
        members["generator_running"] = "FRAME_EXECUTING"
    if minor >= 11:
        top = "stackpointer" if minor >= 14 else "stacktop"
        members["generator_state"] = at("PyGenObject", "gi_frame_state")
        members["frame_values"] = at("_PyInterpreterFrame", "localsplus")
        members["frame_values_top"] = at("_PyInterpreterFrame", top)
        return members
    top = "f_stackdepth" if minor == 10 else "f_stacktop"
    members["frame_state"] = at("PyFrameObject", "f_state" if minor == 10 else "f_executing")
    members["frame_values"] = at("PyFrameObject", "f_valuestack")
    members["frame_values_top"] = at("PyFrameObject", top)
    members["code_instructions"] = at("PyCodeObject", "co_code")
    return members


def variable_members(minor: int) -> dict[str, str]:
    """Where a frame's variables and their names are."""
    names = {"flags": "flags", "argument_count": "argcount", "keyword_count": "kwonlyargcount"}
    if minor >= 11:
        names.update(local_names="localsplusnames", local_kinds="localspluskinds")
        values = at("_PyInterpreterFrame", "localsplus")
    else:
        names.update(local_names="varnames", cell_names="cellvars", free_names="freevars")
        values = at("PyFrameObject", "f_localsplus")
    members = {f"code_{name}": at("PyCodeObject", f"co_{own}") for name, own in names.items()}
    return {**members, "frame_locals": values}


def frame_members(minor: int) -> dict[str, str]:
    if minor < 11:
        return {
            "thread_frame": at("PyThreadState", "frame"),
            "frame_previous": at("PyFrameObject", "f_back"),
            "frame_code": at("PyFrameObject", "f_code"),
            "frame_instruction": at("PyFrameObject", "f_lasti"),
        }
    return {
        "thread_frame": at("PyThreadState", "cframe"),
        "thread_data_top": at("PyThreadState", "datastack_top"),
        "cframe_frame": at("_PyCFrame", "current_frame"),
        "cframe_previous": at("_PyCFrame", "previous"),
        "frame_previous": at("_PyInterpreterFrame", "previous"),
        "frame_code": at("_PyInterpreterFrame", "f_code"),
        "frame_instruction": at("_PyInterpreterFrame", "prev_instr"),
        "frame_owner": at("_PyInterpreterFrame", "owner"),
        "code_bytecode": at("PyCodeObject", "co_code_adaptive"),
    }


def fixed_members(minor: int) -> dict[str, str]:
    """The offsets of a version that does not describe itself."""
    threads = "threads.head" if minor >= 11 else "tstate_head"
    members = {
        "runtime_interpreters": at("_PyRuntimeState", "interpreters.head"),
        "interpreter_next": at("PyInterpreterState", "next"),
        "interpreter_threads": at("PyInterpreterState", threads),
        "interpreter_modules": at(
            "PyInterpreterState", "imports.modules" if minor >= 12 else "modules"
        ),
        "thread_next": at("PyThreadState", "next"),
        "thread_interpreter": at("PyThreadState", "interp"),
        "thread_id": at("PyThreadState", "thread_id"),
        "thread_context": at("PyThreadState", "context"),
        "thread_loop": at("PyThreadState", "dict"),
        **frame_members(minor),
        "object_type": at("PyObject", "ob_type"),
        "object_size": at("PyVarObject", "ob_size"),
        "code_name": at("PyCodeObject", "co_qualname" if minor >= 11 else "co_name"),
        "code_file": at("PyCodeObject", "co_filename"),
        "code_lines": at("PyCodeObject", "co_linetable" if minor >= 10 else "co_lnotab"),
        "code_first_line": at("PyCodeObject", "co_firstlineno"),
        "code_stack_size": at("PyCodeObject", "co_stacksize"),
        "bytes_data": at("PyBytesObject", "ob_sval"),
        "text_length": at("PyASCIIObject", "length"),
        "text_state": at("PyASCIIObject", "state"),
        "text_ascii_data": "sizeof(PyASCIIObject)",
        "text_compact_data": "sizeof(PyCompactUnicodeObject)",
        "type_name": at("PyTypeObject", "tp_name"),
        "type_flags": at("PyTypeObject", "tp_flags"),
        "int_size": at("PyLongObject", "long_value.lv_tag" if minor >= 12 else "ob_base.ob_size"),
        "int_digits": at("PyLongObject", "long_value.ob_digit" if minor >= 12 else "ob_digit"),
        "dict_keys": at("PyDictObject", "ma_keys"),
        "dict_values": at("PyDictObject", "ma_values"),
    }
    if minor == 8:
        members["interpreter_evaluator"] = at("PyInterpreterState", "eval_frame")
    if minor == 11:
        members["frame_function"] = at("_PyInterpreterFrame", "f_func")
        members["function_version"] = at("PyFunctionObject", "func_version")
    if minor < 12:
        return {**members, "runtime_gil": at("_PyRuntimeState", "ceval.gil")}
    return {
        **members,
        "interpreter_gil": at("PyInterpreterState", "ceval.gil"),
        "code_version": at("PyCodeObject", "co_version"),
    }


def described_members(minor: int) -> dict[str, str]:
    """The member of _Py_DebugOffsets from which each offset is taken."""
    members = {
        "is_free_threaded": "free_threaded",
        "runtime_interpreters": "runtime_state.interpreters_head",
        "interpreter_next": "interpreter_state.next",
        "interpreter_threads": "interpreter_state.threads_head",
        "interpreter_gil": "interpreter_state.ceval_gil",
        "interpreter_modules": "interpreter_state.imports_modules",
        "thread_next": "thread_state.next",
        "thread_interpreter": "thread_state.interp",
        "thread_id": "thread_state.thread_id",
        "thread_frame": "thread_state.current_frame",
        "frame_previous": "interpreter_frame.previous",
        "frame_code": "interpreter_frame.executable",
        "frame_instruction": "interpreter_frame.instr_ptr",
        "frame_owner": "interpreter_frame.owner",
        "object_type": "pyobject.ob_type",
        "object_size": "bytes_object.ob_size",
        "code_name": "code_object.qualname",
        "code_file": "code_object.filename",
        "code_lines": "code_object.linetable",
        "code_first_line": "code_object.firstlineno",
        "code_stack_size": "code_object.firstlineno",
        "code_version": "code_object.firstlineno",
        "thread_context": "thread_state.datastack_chunk",
        "code_bytecode": "code_object.co_code_adaptive",
        "bytes_data": "bytes_object.ob_sval",
        "text_length": "unicode_object.length",
        "text_state": "unicode_object.state",
        "text_ascii_data": "unicode_object.asciiobject_size",
        "text_compact_data": "unicode_object.asciiobject_size",
        "type_name": "type_object.tp_name",
        "type_flags": "type_object.tp_flags",
        "int_size": "long_object.lv_tag",
        "int_digits": "long_object.ob_digit",
        "dict_keys": "dict_object.ma_keys",
        "dict_values": "dict_object.ma_values",
    }
    if minor >= 14:
        members["frame_bytecode_copy"] = "interpreter_frame.tlbc_index"
        members["code_bytecode_copies"] = "code_object.co_tlbc"
        members["thread_task"] = "thread_state.size"
        members["interpreter_main_thread"] = "interpreter_state.threads_main"
        members["interpreter_freed_codes"] = "interpreter_state.code_object_generation"
    else:
        members["thread_loop"] = "thread_state.size"  # it is the first member after the public ones
    if minor >= 15:
        members["thread_base_frame"] = "thread_state.base_frame"
        members["type_instance_size"] = "type_object.tp_basicsize"
        members["type_dict_offset"] = "type_object.tp_dictoffset"
        members["type_shared_keys"] = "heap_type_object.ht_cached_keys"
    return {name: at("_Py_DebugOffsets", member) for name, member in members.items()}


def added_members(minor: int) -> dict[str, str]:
    """For offsets that _Py_DebugOffsets lacks, the distance from one that it has."""
    first_line = at("PyCodeObject", "co_firstlineno")
    chunk = at("PyThreadState", "datastack_chunk")
    task = f"{at('_PyThreadStateImpl', 'asyncio_running_task')} - sizeof(PyThreadState)"
    return {
        **({"thread_task": task} if minor >= 14 else {}),
        "thread_context": f"{at('PyThreadState', 'context')} - {chunk}",
        "code_stack_size": f"{at('PyCodeObject', 'co_stacksize')} - {first_line}",
        "code_version": f"{at('PyCodeObject', 'co_version')} - {first_line}",
        "text_compact_data": "sizeof(PyCompactUnicodeObject) - sizeof(PyASCIIObject)",
    }


def place_members(minor: int) -> dict[str, str]:
    """What cpudist needs to set its hook, and to enter a running interpreter (PEP 768)."""
    header = "sizeof(PyObject)"
    members = {
        "type_destructor": f"{at('PyTypeObject', 'tp_dealloc')} - {header}",
        "descriptor_attribute": f"{at('PyGetSetDescrObject', 'd_getset')} - {header}",
        "module_steps": f"{at('PyModuleDef', 'm_slots')} - {header}",
    }
    if minor >= 13:
        members["config_gil"] = at("PyInterpreterConfig", "gil")
    if minor >= 14:
        members["finalizing"] = at("_Py_DebugOffsets", "runtime_state.finalizing")
        members["main_thread"] = at("_Py_DebugOffsets", "interpreter_state.threads_main")
        members["support"] = at("_Py_DebugOffsets", "debugger_support")
        members["initialized_before_finalizing"] = (
            f"{at('_PyRuntimeState', '_finalizing')} - {at('_PyRuntimeState', 'initialized')}"
        )
    return members


def evaluate(members: dict[str, str], include: str, *options: str) -> dict[str, int]:
    """Compiles and runs the members' C expressions."""
    body = "".join(f'printf("%d ", (int)({value}));' for value in members.values())
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "layout"
        folders = ["-I", include, "-I", f"{include}/internal", "-I", f"{include}/internal/mimalloc"]
        command = ["cc", "-xc", "-", "-DNDEBUG", *folders, *options, "-o", str(program)]
        source = f"{PREAMBLE}\nint main(void) {{ {body} }}"
        subprocess.run(command, input=source, text=True, check=True)
        return dict(zip(members, map(int, subprocess.check_output([program]).split())))


def format_struct(name: str, members: dict[str, int]) -> str:
    text = " ".join(f".{member}~=~{value}," for member, value in members.items())
    lines = textwrap.fill(text, 100, initial_indent=" " * 8, subsequent_indent=" " * 8)
    return f"    .{name} = {{\n{lines.replace('~', ' ')}\n    }},\n"


def entry_for(python: str) -> str:
    query = "import sys, sysconfig; print(sys.version_info[1], sysconfig.get_path('include'))"
    answer = subprocess.check_output([python, "-c", query], text=True)
    version, include = answer.strip().split(" ", 1)
    minor = int(version)
    members = {**common_members(minor), **(fixed_members if minor < 13 else added_members)(minor)}
    members.update(coroutine_members(minor))
    members.update(variable_members(minor))
    parts = {"fixed": evaluate(members, include)}
    if minor >= 13:
        parts["described_at"] = evaluate(described_members(minor), include)
        others = evaluate(members, include, "-DPy_GIL_DISABLED=1").items()
        parts["free_threaded"] = {name: n for name, n in others if n != parts["fixed"][name]}
    parts["places"] = evaluate(place_members(minor), include)
    return "{\n" + "".join(format_struct(*part) for part in parts.items()) + "},"


def main() -> None:
    print("/* Generated by tools/python_layouts.py. */")
    for python in sys.argv[1:]:
        print(entry_for(python))


if __name__ == "__main__":
    main()
