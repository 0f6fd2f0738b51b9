#include "agent/cpudist/timing/calibration.h"

#include "agent/cpudist/timing/functions.h"
#include "python/layout/layout.h"

/* The quickest round counts: a slow one was interrupted, or ran before the code was warm. */
enum { ROUNDS = 12, CALLS = 250, FILE_INPUT = 257 };

static const char source[] = "def callee(): pass\n"
                             "def calls(count):\n"
                             "    for _ in (None,) * count: callee()\n"
                             "def steps(count):\n"
                             "    for _ in (None,) * count: yield\n"
                             "def resumes(count):\n"
                             "    for _ in steps(count): pass\n"
                             "def loops(count):\n"
                             "    for _ in (None,) * count: pass\n";

static const struct {
    const char *caller, *callee;
} pairs[CALL_KINDS] = {{"calls", "callee"}, {"resumes", "steps"}};

/* In ticks for one turn of the loop. */
struct turn {
    int64_t whole, in_callee;
};

static python_object *define_functions(void)
{
    python_object *globals = python.PyDict_New();
    python_object *code =
        python.Py_CompileStringExFlags(source, CPUDIST_CALIBRATION_FILE, FILE_INPUT, NULL, 0);
    /* A request to attach may be served in these frames, and its imports look there. */
    bool done =
        globals && code &&
        python.PyDict_SetItemString(globals, "__builtins__", python.PyEval_GetBuiltins()) == 0 &&
        python_succeeded(python.PyEval_EvalCode(code, globals, globals));
    python_succeeded(code);
    if (done)
        return globals;
    python_succeeded(globals);
    return NULL;
}

static const struct call_table_row *row_of(python_object *globals, const char *name)
{
    python_object *callee = python.PyDict_GetItemString(globals, name);
    python_object *code = python.PyObject_GetAttrString(callee, "__code__");
    table_offset row = code ? row_of_code(code) : ROW_NO_ROOM;
    python_succeeded(code);
    return row >= ROW_FIRST ? table_at(row) : NULL;
}

static struct turn time_loop(python_object *globals, const char *name,
                             const struct call_table_row *callee)
{
    python_object *loop = python.PyDict_GetItemString(globals, name);
    struct turn best = {.whole = INT64_MAX};
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t before = callee ? callee->exclusive.total : 0;
        uint64_t start = read_cycles();
        python_succeeded(python.PyObject_CallFunction(loop, "i", CALLS));
        int64_t whole =
            ((__uint128_t)(read_cycles() - start) * timing.ticks_per_cycle >> 32) / CALLS;
        if (whole < best.whole)
            best =
                (struct turn){.whole = whole,
                              .in_callee = callee ? (callee->exclusive.total - before) / CALLS : 0};
    }
    return best;
}

static bool measure(python_object *globals, bool (*set_hook)(void), struct hook_cost *costs)
{
    int64_t empty = time_loop(globals, "loops", NULL).whole;
    int64_t plain[CALL_KINDS];
    for (int kind = 0; kind < CALL_KINDS; kind++)
        plain[kind] = time_loop(globals, pairs[kind].caller, NULL).whole;
    if (!set_hook())
        return false;
    for (int kind = 0; kind < CALL_KINDS; kind++) {
        struct turn hooked =
            time_loop(globals, pairs[kind].caller, row_of(globals, pairs[kind].callee));
        int64_t added = MAX(hooked.whole - plain[kind], 0);
        int64_t in_callee = hooked.in_callee - (plain[kind] - empty);
        costs[kind].callee = MIN(MAX(in_callee, 0), added);
        costs[kind].caller = added - costs[kind].callee;
    }
    return true;
}

bool calibrate_around(bool (*set_hook)(void))
{
    /* The first process of each build measures for all. */
    struct hook_cost *shared =
        call_table->costs[(python.minor - PYTHON_OLDEST_MINOR) * 2 + python.is_free_threaded];
    memcpy(timing.costs, shared, sizeof timing.costs);
    python_object *globals =
        timing.costs->callee || timing.costs->caller ? NULL : define_functions();
    if (!globals)
        return set_hook();
    bool is_set = measure(globals, set_hook, timing.costs);
    memcpy(shared, timing.costs, sizeof timing.costs);
    python.PyDict_Clear(globals);
    python.Py_DecRef(globals);
    return is_set;
}
