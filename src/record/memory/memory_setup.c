/* Gets the memory agent into the targets, and shares the board and the channel with it. */
#include "record/memory/memory_capture.h"

#include "base/alloc.h"
#include "base/fs/file.h"
#include "inject/attach.h"
#include "record/agent/agent_reader.h"
#include "record/block.h"
#include "record/pipeline.h"
#include "record/targets.h"

/* So that CPU samples add little to the cost of the hooks. */
#define FREQUENCY_WITH_MEMORY 251
#define PATIENCE_WITH_A_CHILD (500 * NS_PER_MS)

extern const struct embedded_file memory_agent, memory_attached_agent;

static struct error *check_options(const struct record_options *options)
{
    if (options->no_stacks)
        return error_usage("--memory needs stacks; leave out --call-graph none and --step");
    if (record_watches_cpus(options) || options->tids.count)
        return error_usage("--memory follows whole processes; give a command after --, or -p PID");
    if (record_attaches(options))
        return NULL;
    SCOPED_FREE char *obstacle = preload_obstacle(options->command.arguments[0]);
    if (obstacle)
        return error_new("--memory cannot see allocations, since %s; use a build that is linked "
                         "dynamically with glibc, or record -e page-faults to see who touches new "
                         "memory",
                         obstacle);
    return NULL;
}

void memory_capture_describe(const struct memory_capture *memory, struct channel_settings *settings)
{
    settings->memory_rate = memory->ledger.rate;
    memcpy(settings->board_address, memory->board_memory.address, sizeof settings->board_address);
}

static struct error *open_board(struct memory_capture *memory)
{
    int failure =
        shared_memory_open(&memory->board_memory, (size_t[SHARED_SEGMENTS]){sizeof *memory->board});
    if (failure)
        return error_system(failure,
                            "cannot share %zu MB with the agent; allow shmget, and raise "
                            "kernel.shmmax and ulimit -v",
                            sizeof *memory->board >> 20);
    memory->board = memory->board_memory.segments[0];
    memory->board->span = BOARD_FIRST_SPAN;
    struct channel_settings settings = agent_channel_settings(memory->options);
    memory_capture_describe(memory, &settings);
    return agent_channel_open(&memory->channel, &settings);
}

static struct error *attach_to(struct memory_capture *memory, pid_t pid, uint64_t patience_ns)
{
    SCOPED(attachment_deinit)
    struct attachment attachment = {.agent = &memory_attached_agent,
                                    .module = MEMORY_MODULE,
                                    .command = "corecut record --memory"};
    struct attach_request request = {.refusal = "",
                                     .deadline =
                                         patience_ns ? monotonic_ns() + patience_ns : UINT64_MAX,
                                     .observer = memory->options->observer};
    do {
        TRY(attachment_prepare(&attachment, pid, request.deadline, request.observer));
        if (!memory->board)
            TRY(open_board(memory));
        TRY(shared_memory_give(&memory->board_memory, attachment.user));
        TRY(shared_memory_give(&memory->channel.memory, attachment.user));
        memory->board->hooks_set = false;
        memory->channel.shared->settings.only_pid = memory->options->no_inherit ? pid : 0;
        request.address = memory->channel.memory.address;
        request.done = request.has_run_script = &memory->board->hooks_set;
        TRY(attachment_import(&attachment, &request));
    } while (attachment.has_lost_interpreter);
    return memory->board->hooks_set ? NULL : attachment_error_silent(pid);
}

/* The program loads the agent itself, which needs no rights and works in any version. */
static struct error *attach_to_block(struct memory_capture *memory)
{
    TRY(open_board(memory));
    struct preload agent = {0};
    TRY(preload_publish_in_memory(&agent, &memory_attached_agent));
    SCOPED_FD int fd UNUSED = agent.fd;
    SCOPED_FREE char *path = agent.path;
    binary_store_set_agent(memory->ledger.pipeline->tasks.spaces.store, &memory_attached_agent);
    TRY(memory->options->block->load_agent(path, memory->channel.memory.address));
    if (!memory->board->hooks_set)
        return error_new("the program could not share memory with corecut; allow shmat, and "
                         "raise ulimit -v");
    ledger_note_gap(&memory->ledger, "memory that was allocated before the block is left out");
    SCOPED(vec_deinit) u32_vec processes = {0};
    targets_list_processes(memory->options, 0, &processes);
    if (processes.count > 1)
        ledger_note_gap(&memory->ledger, "the memory of child processes that are older than the "
                                         "block is missing; start them inside it");
    return NULL;
}

static struct error *attach(struct memory_capture *memory)
{
    const struct record_options *options = memory->options;
    SCOPED(vec_deinit) u32_vec processes = {0};
    targets_list_processes(options, 0, &processes);
    SCOPED(map_deinit) struct map named = {0};
    vec_for_each (pid, &options->pids)
        if (!map_insert(&named, *pid)->value++)
            TRY(attach_to(memory, (pid_t)*pid, options->duration_ns));
    ledger_note_gap(&memory->ledger,
                    "memory that was allocated before corecut attached is missing");
    vec_for_each (pid, &processes) {
        if (map_find(&named, *pid) ||
            succeeds(attach_to(memory, (pid_t)*pid, PATIENCE_WITH_A_CHILD)))
            continue;
        SCOPED_FREE char *text =
            xasprintf("the memory of child process %u is missing, as it did not load the agent; "
                      "name it with -p to wait for it, or to learn why",
                      *pid);
        ledger_note_gap(&memory->ledger, text);
    }
    return NULL;
}

struct error *memory_capture_init(struct memory_capture *memory, struct record_options *options,
                                  struct pipeline *pipeline)
{
    *memory = (struct memory_capture){
        .options = options,
        .ledger = {.pipeline = pipeline, .rate = options->memory_rate ?: DEFAULT_MEMORY_RATE}};
    TRY(check_options(options));
    if (options->block)
        return attach_to_block(memory);
    if (!options->frequency && !options->period && !record_first_event(options))
        options->frequency = FREQUENCY_WITH_MEMORY;
    if (record_attaches(options))
        return attach(memory);
    TRY(open_board(memory));
    TRY(preload_init(&memory->preload, &memory_agent));
    preload_adapt_to(&memory->preload, options->command.arguments[0]);
    preload_put_first(&memory->preload);
    preload_set_variable(&memory->preload, CHANNEL_VARIABLE, memory->channel.memory.address);
    options->command.environment = (const char *const *)memory->preload.environment.items;
    return NULL;
}

void memory_capture_deinit(struct memory_capture *memory)
{
    agent_channel_deinit(&memory->channel);
    shared_memory_deinit(&memory->board_memory);
    preload_deinit(&memory->preload);
    ledger_deinit(&memory->ledger);
    user_deinit(&memory->user);
    *memory = (struct memory_capture){0};
}
