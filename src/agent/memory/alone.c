/* The agent's life in a process whose CPU time the kernel samples. It is preloaded or imported. */
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include "agent/common/agent.h"
#include "agent/common/channel/mappings.h"
#include "agent/common/libc.h"
#include "agent/common/process.h"
#include "agent/common/shared.h"
#include "agent/memory/block_board.h"
#include "agent/memory/blocks.h"
#include "agent/memory/sampling.h"
#include "agent/memory/start.h"

static void begin_process(void)
{
    if (process_begin())
        mappings_forget();
}

static bool open_channel(const char *address)
{
    struct channel *channel =
        address ? shared_attach_again(address, process.channel, sizeof *channel) : NULL;
    if (!channel)
        return false;
    if (!process.channel)
        libc_on_fork(NULL, NULL, begin_process);
    process.settings = channel->settings;
    process.channel = channel;
    begin_process();
    return true;
}

#if AGENT_IS_ATTACHED
AGENT_EXPORT void corecut_memory_begin(const char *address);
AGENT_EXPORT void corecut_memory_end(void);
AGENT_EXPORT void *PyInit_corecut_memory(void);

static void begin_recording(const char *address)
{
    if (process.channel) {
        sampling_wait_for_samples();
        memory_forget();
    }
    if (open_channel(address)) {
        memory_start();
        sampling_note_hooks_set();
    }
}

/* The Python package calls these two around each block, with the GIL if there is one. */
void corecut_memory_begin(const char *address)
{
    block_owner = KERNEL(SYS_getpid);
    begin_recording(address);
}

void corecut_memory_end(void)
{
    shared_vacate(process.channel, sizeof *process.channel);
    sampling_vacate_board();
    memory_leave();
}

/* The file's name holds the channel's address. The import always fails, so no module is left. */
void *PyInit_corecut_memory(void)
{
    static atomic_bool was_imported;
    Dl_info self;
    const char *name = dladdr(&was_imported, &self) ? basename(self.dli_fname) : "";
    size_t length = strlen(MEMORY_MODULE "-");
    if (!atomic_exchange(&was_imported, true) && strlen(name) > length)
        begin_recording(name + length);
    return NULL;
}
#else
static void before_exec(const struct preload_verdict *verdict UNUSED)
{
}

/* Each free is on the board as soon as it is made. */
static void before_exit(void)
{
}

const struct agent this_agent = {
    .variable = CHANNEL_VARIABLE,
    .is_wanted = process_has_recorder,
    .before_exec = before_exec,
    .before_exit = before_exit,
};

static __attribute__((constructor)) void on_load(void)
{
    int old_errno = errno;
    agent_find_real_functions();
    open_channel(getenv(CHANNEL_VARIABLE));
    exec_prepare();
    errno = old_errno;
}
#endif
