/* Starts the agent, which is preloaded into a new process, or imported into a running one. */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <locale.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/common/agent.h"
#include "agent/common/libc.h"
#include "agent/cpudist/hooks/hooks.h"
#include "agent/cpudist/hooks/opcode_tracing.h"
#include "agent/cpudist/python/code_notes.h"
#include "agent/cpudist/timing/calibration.h"
#include "agent/cpudist/timing/functions.h"
#include "agent/cpudist/timing/greenlets.h"
#include "agent/cpudist/timing/timer_store.h"

enum { STEP_EXECUTE = 2, STEP_EXECUTE_315 = 85 };

struct module_step {
    int kind;
    int (*run)(python_object *module);
};

static python_object *(*create_io)(void);
static int (*execute_io)(python_object *module);
static bool has_hook;
static int table_failure;
static atomic_bool lacks_interpreter;

static void recover_in_child(void)
{
    table_reset_lock();
    functions_recover();
    opcode_tracing_reset_lock();
    timer_store_recover();
    monitoring_hook_recover();
}

static void prepare_process(void)
{
    timers_prepare();
    timer_store_open();
    libc_on_fork(NULL, NULL, recover_in_child);
}

static void start_timing(void)
{
    functions_prepare();
    has_hook = calibrate_around(python.minor >= 12 ? monitoring_hook_set : evaluator_hook_set);
    if (has_hook)
        __atomic_fetch_add(&call_table->hooks_set, 1, __ATOMIC_RELEASE);
}

static bool is_in_subinterpreter(void)
{
    return python_current_interpreter() != python.PyInterpreterState_Main();
}

/* Such as mod_wsgi's. It must share the main GIL, which is what guards the shared counts. */
static void time_subinterpreter(void)
{
    if (!has_hook || timing.is_over)
        return;
    if (!python_shares_main_gil() ||
        !(python.minor >= 12 ? monitoring_hook_extend() : evaluator_hook_set()))
        call_table->saw_subinterpreter = true;
}

static int on_execution_of_io(python_object *module)
{
    if (is_in_subinterpreter())
        time_subinterpreter();
    return execute_io(module);
}

/* Later versions create every module in the main interpreter, but execute it in its own. */
static void intercept_execution(python_object *definition)
{
    struct module_step *step = *(void **)python_member_of(definition, python.places.module_steps);
    for (; step && step->kind && !execute_io; step++)
        if (step->kind == STEP_EXECUTE || step->kind == STEP_EXECUTE_315) {
            execute_io = step->run;
            step->run = on_execution_of_io;
        }
}

/* Every interpreter makes its own _io as it sets up importing, before encodings and site. */
static python_object *on_import_of_io(void)
{
    if (!is_in_subinterpreter() && !python.Py_IsInitialized() && !timing.is_over)
        start_timing();
    else if (is_in_subinterpreter() && python.minor < 12)
        time_subinterpreter();
    python_object *io = create_io();
    if (io && python.minor >= 12 && !execute_io)
        intercept_execution(io);
    return io;
}

static const char *address_in_own_name(void)
{
    Dl_info self;
    const char *name = dladdr(&create_io, &self) ? basename(self.dli_fname) : "";
    size_t length = strlen(CPUDIST_MODULE "-");
    return strncmp(name, CPUDIST_MODULE "-", length) == 0 ? name + length : NULL;
}

/* Without the table, there is no other way to say that the report will lack this process. */
static void complain(int failure)
{
    Dl_info self;
    /* corecut takes the agent's file away before the table. */
    if (failure == EIDRM || !dladdr(&create_io, &self) || access(self.dli_fname, F_OK) != 0)
        return;
    const char *remedy = failure == EINVAL   ? "run corecut in the same IPC namespace"
                         : failure == ENOMEM ? "raise ulimit -v"
                                             : "run corecut as the same user";
    dprintf(STDERR_FILENO, "corecut: process %d is not timed, since it cannot map the table; %s\n",
            getpid(), remedy);
}

static void wait_for_interpreter(void *library)
{
    if (table_failure && python_is_in(library))
        complain(table_failure);
    if (table_failure || !python_api_load(library))
        return;
    prepare_process();
    for (struct python_builtin_module *module = *python.builtin_modules; module->name; module++)
        if (strcmp(module->name, "_io") == 0) {
            create_io = module->create;
            module->create = on_import_of_io;
        }
}

/* The library is then kept loaded, since we hold its functions. */
static void look_for_interpreter(const void *code)
{
    const struct link_map *object = libc_library_at(code);
    if (!object)
        return;
    void *library = dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        dlerror();
    else if (python_is_in(library) && atomic_exchange(&lacks_interpreter, false))
        wait_for_interpreter(library);
    else
        dlclose(library);
}

/*
 * Finds an interpreter that its host loads later. Each asks for this locale before it reads its
 * table of built-in modules. A wrapper around dlopen would change where libraries are searched.
 */
AGENT_EXPORT char *setlocale(int category, const char *locale)
{
    static const void *_Atomic last_caller;
    const void *caller = __builtin_return_address(0);
    if (category == LC_CTYPE && !locale && lacks_interpreter &&
        atomic_exchange(&last_caller, caller) != caller) {
        int old_errno = errno;
        look_for_interpreter(caller);
        errno = old_errno;
    }
    return NEXT(setlocale)(category, locale);
}

/* A process that could not map the table goes by whether the agent's file is still there. */
static bool is_wanted(void)
{
    return !call_table || shared_is_open(&call_table->header);
}

static void before_exec(const struct preload_verdict *verdict)
{
    timers_settle_this_thread();
    /* A program that cannot load the agent has no way to say so itself. */
    if (call_table && verdict->obstacle)
        table_note_obstacle(verdict->program.path, verdict->obstacle);
}

const struct agent this_agent = {
    .variable = CPUDIST_VARIABLE,
    .is_wanted = is_wanted,
    .before_exec = before_exec,
    /* The calls in progress get their time so far, which corecut itself sees only now and then. */
    .before_exit = timers_settle_this_thread,
};

/* Under two corecuts a process has two agents and one table, in which both would count. */
static bool is_first_agent(void)
{
    Dl_info self;
    Dl_info first;
    return dladdr(&create_io, &self) &&
           dladdr(dlsym(RTLD_DEFAULT, "PyInit_" CPUDIST_MODULE), &first) &&
           self.dli_fbase == first.dli_fbase;
}

__attribute__((constructor)) static void on_load(void)
{
    int old_errno = errno;
    agent_find_real_functions();
    const char *address = getenv(CPUDIST_VARIABLE);
    if (address && !address_in_own_name() && is_first_agent()) {
        /* Now, even without Python: a host may change its user before it starts an interpreter. */
        table_failure = table_open(address);
        exec_prepare();
        lacks_interpreter = !python_is_in(RTLD_DEFAULT);
        wait_for_interpreter(RTLD_DEFAULT);
    }
    errno = old_errno;
}

/* Starts timing, or ends it once corecut has let go. It always fails, so no module is left. */
AGENT_EXPORT python_object *PyInit_corecut_cpudist(void);

python_object *PyInit_corecut_cpudist(void)
{
    static bool was_imported;
    const char *address = address_in_own_name();
    if (__atomic_exchange_n(&was_imported, true, __ATOMIC_ACQ_REL)) {
        if (call_table && !shared_is_open(&call_table->header)) {
            call_table->saw_request_to_detach = true;
            monitoring_hook_remove();
        }
    } else if (address && table_open(address) == 0 && python_api_load(RTLD_DEFAULT)) {
        prepare_process();
        greenlets_notice_modules();
        start_timing();
        if (call_table->refusal[0]) {
            code_notes_close();
            timer_store_close();
            table_abandon();
        }
    }
    /* Failing without an exception makes the interpreter raise one. */
    return NULL;
}
