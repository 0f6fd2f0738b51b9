/*
 * When two tools first share an event of a code object, the interpreter makes a table of who wants
 * each instruction, and leaves it empty even if one already does. From 3.13, pdb asks for opcodes
 * and then calls sys.settrace, which shares our events; so it would lose them, and stop a line
 * late. We have the table made just before anyone sets a frame's f_trace_opcodes.
 */
#include "agent/cpudist/opcode_tracing.h"

#include <stddef.h>

enum { FIRST_AFFECTED_MINOR = 13, TOOLS = 6 };
/* After the object's header: its type, its name and its qualified name. */
enum { DESCRIPTOR_ATTRIBUTE_WORD = 3 };

struct attribute {
    const char *name;
    void *get;
    int (*set)(python_object *frame, python_object *value, void *closure);
    const char *documentation;
    void *closure;
};

static python_object *monitoring;
static long shared_events;
static struct attribute **attribute_field, *original, guarded;

static void have_table_made(python_object *code, int tool)
{
    python_succeeded(python.PyObject_CallMethod(monitoring, "set_local_events", "iOl", tool, code,
                                                shared_events));
    python_succeeded(
        python.PyObject_CallMethod(monitoring, "set_local_events", "iOl", tool, code, 0L));
}

static void prepare_for_opcodes(python_object *frame)
{
    /* With a trace function set, our events are shared already. */
    python_object *tracer = python.PyObject_CallFunction(python.PySys_GetObject("gettrace"), NULL);
    bool is_shared = tracer && tracer != python.none;
    python_succeeded(tracer);
    for (int tool = TOOLS - 1; !is_shared && tool >= 0; tool--) {
        if (!python_succeeded(
                python.PyObject_CallMethod(monitoring, "use_tool_id", "is", tool, "corecut")))
            continue;
        python_object *code = python.PyFrame_GetCode(frame);
        have_table_made(code, tool);
        python.Py_DecRef(code);
        python_succeeded(python.PyObject_CallMethod(monitoring, "free_tool_id", "i", tool));
        return;
    }
}

static int set_trace_opcodes(python_object *frame, python_object *value, void *closure)
{
    if (value == python.truth && attribute_field)
        prepare_for_opcodes(frame);
    return original->set(frame, value, closure);
}

void opcode_tracing_guard(python_object *module)
{
    if (python.minor < FIRST_AFFECTED_MINOR)
        return;
    monitoring = module;
    python_object *events = python.PyObject_GetAttrString(monitoring, "events");
    shared_events =
        events ? python_number_of(events, "INSTRUCTION") | python_number_of(events, "PY_START") : 0;
    python_succeeded(events);
    python_object *descriptor = python.PyObject_GetAttrString(python.frame_type, "f_trace_opcodes");
    /* The type keeps it alive. */
    if (!python_succeeded(descriptor))
        return;
    attribute_field = (struct attribute **)python_body_of(descriptor) + DESCRIPTOR_ATTRIBUTE_WORD;
    if (*attribute_field == &guarded)
        return;
    original = *attribute_field;
    guarded = *original;
    guarded.set = set_trace_opcodes;
    __atomic_store_n(attribute_field, &guarded, __ATOMIC_RELEASE);
}

void opcode_tracing_unguard(void)
{
    if (attribute_field && *attribute_field == &guarded)
        *attribute_field = original;
    attribute_field = NULL;
}
