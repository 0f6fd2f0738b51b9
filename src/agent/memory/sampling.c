#include "agent/memory/sampling.h"

#include <pthread.h>

#include "agent/common/channel/mappings.h"
#include "agent/common/channel/stacks.h"
#include "agent/common/process.h"
#include "agent/common/shared.h"
#include "agent/memory/block_board.h"
#include "agent/memory/python_hooks.h"
#include "base/containers/hash.h"

enum { MOST_WORKSPACES = 64, CELLS_TRIED = 64 };
/* A full channel holds the program up for this long. After that, samples are left out at once. */
#define PATIENCE_NS NS_PER_SECOND
#define PAUSE_NS (100 * NS_PER_US)

/* Only a thread that is taking a sample needs one, so a few serve any number of threads. */
struct sampling_workspace {
    struct agent_thread thread;
    ucontext_t context;
    uint64_t stacks[];
};

__thread struct allocating_thread allocating __attribute__((tls_model("initial-exec")));
static __thread struct python_thread python_thread __attribute__((tls_model("initial-exec")));
uint64_t allocator_start, allocator_end;

extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char _etext[] __attribute__((visibility("hidden")));
extern const char __libc_single_threaded __attribute__((weak));

static struct block_board *board;
static struct sampling_workspace *workspaces[MOST_WORKSPACES];
static atomic_bool is_taken[MOST_WORKSPACES], is_congested;

/* Without libm, which the program may not have loaded. */
static double minus_log_of_uniform(uint64_t random)
{
    int zeros = __builtin_clzll(random | 1);
    double fraction = (double)(random << zeros >> 11) / (double)(UINT64_C(1) << 53);
    double ratio = (1 - fraction) / (1 + fraction);
    double sum = 0;
    for (int odd = 15; odd > 0; odd -= 2)
        sum = sum * ratio * ratio + 1.0 / odd;
    return zeros * 0.6931471805599453 + 2 * ratio * sum;
}

static uint64_t draw_distance(void)
{
    uint64_t bits = allocating.random += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return (uint64_t)(minus_log_of_uniform(bits ^ bits >> 31) *
                      (double)process.settings.memory_rate);
}

bool sampling_take(size_t size)
{
    uint64_t rate = process.settings.memory_rate;
    if (!board) {
        allocating.bytes_left = 1 << 16;
        return false;
    }
    uint64_t distance = allocating.bytes_left + size + allocating.further_bytes;
    /* It is negative if a signal handler has allocated since the count ran out. */
    distance = MAX((int64_t)distance, 0);
    if (!allocating.random) {
        allocating.random = hash_pair(read_cycles(), machine_thread_pointer()) ^ process.image;
        distance = draw_distance();
    }
    bool is_sampled = size >= rate || size > distance;
    if (size < rate)
        distance = is_sampled ? draw_distance() : distance - size;
    allocating.bytes_left = MIN(distance, rate - 1);
    allocating.further_bytes = distance - allocating.bytes_left;
    return is_sampled;
}

bool sampling_is_outermost(const void *caller)
{
    uint64_t address = (uint64_t)caller;
    return board && !allocating.python_depth &&
           address - allocator_start >= allocator_end - allocator_start &&
           address - (uint64_t)__ehdr_start >= (uint64_t)(_etext - __ehdr_start);
}

static void pause_briefly(void)
{
    KERNEL(SYS_nanosleep, &(struct timespec){.tv_nsec = PAUSE_NS});
}

/* The workspace at that index is NULL if there was no memory for it. */
static size_t take_workspace(void)
{
    size_t index = 0;
    while (atomic_exchange(&is_taken[index], true))
        if (!(index = (index + 1) % MOST_WORKSPACES))
            pause_briefly();
    if (!workspaces[index]) {
        long memory = KERNEL(SYS_mmap, NULL, sizeof **workspaces + stacks_workspace_size,
                             PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
        workspaces[index] = memory < 0 ? NULL : (struct sampling_workspace *)memory;
    }
    return index;
}

static uint32_t claim_cell(size_t size)
{
    for (uint32_t tried = 0;; tried++) {
        uint32_t span = MIN(MAX((uint32_t)board->span, 1U), BOARD_CELLS);
        uint32_t index = board->next_cell++ % span;
        struct board_cell *cell = &board->cells[index];
        if (atomic_compare_exchange_strong(&cell->state, &(uint64_t){CELL_VACANT}, CELL_HELD)) {
            cell->size_left = size;
            return index;
        }
        if (tried < CELLS_TRIED)
            continue;
        if (span == BOARD_CELLS)
            return NO_CELL;
        if (atomic_compare_exchange_strong(&board->span, &(uint32_t){span}, 2 * span))
            board->next_cell = span;
        tried = 0;
    }
}

/* libc puts a thread's descriptor at the top of its stack, and notes the stack's extent in it. */
static void find_stack(struct agent_thread *thread, ucontext_t *context)
{
    /* On some processors the thread's own variables follow the descriptor. */
    enum { LARGEST_DESCRIPTOR = 2048, MOST_ABOVE = HOST_THREAD_RECORD_BELOW ? 1 << 20 : 8192 };
    uint64_t sp = machine_stack_pointer(context);
    uint64_t descriptor = (uint64_t)pthread_self();
    uint64_t words[2];
    thread_note_main_stack(thread);
    thread->pages = (struct page_checks){0};
    for (uint64_t at = descriptor;
         at - descriptor < LARGEST_DESCRIPTOR && thread->stack_top - sp >= thread->stack_size &&
         read_own(&thread->pages, words, sizeof words, at);
         at += sizeof at) {
        if (words[0] && words[0] <= sp && sp < descriptor &&
            words[0] + words[1] - descriptor <= MOST_ABOVE && words[1] >= 2 * LEAST_PAGE_SIZE) {
            thread->stack_top = descriptor;
            thread->stack_size = descriptor - words[0];
        }
    }
    context->uc_stack = (stack_t){0};
    if (thread->stack_top - sp >= thread->stack_size)
        KERNEL(SYS_sigaltstack, NULL, &context->uc_stack);
}

static bool try_to_send(struct sampling_workspace *workspace,
                        const struct allocation_message *message)
{
    struct agent_thread *thread = &workspace->thread;
    thread->pages = (struct page_checks){0};
    *stacks_python_thread(workspace->stacks) = python_thread;
    bool is_sent =
        mappings_update(thread) && stacks_write(thread, workspace->stacks, &workspace->context,
                                                MESSAGE_ALLOCATION, message, sizeof *message);
    python_thread = *stacks_python_thread(workspace->stacks);
    writer_send(&thread->writer);
    return is_sent;
}

static bool send_stack(struct sampling_workspace *workspace, uint32_t cell, size_t size)
{
    struct allocation_message message = {.size = size,
                                         .time = read_clock(CLOCK_MONOTONIC),
                                         .agent_start = (uint64_t)__ehdr_start,
                                         .agent_end = (uint64_t)_etext,
                                         .cell = cell,
                                         .is_in_shutdown = python_is_shutting_down(),
                                         .sees_python_objects = python_is_hooked()};
    workspace->thread.writer =
        (struct channel_writer){.tid = process_thread_id(KERNEL(SYS_gettid))};
    if (!&__libc_single_threaded || !__libc_single_threaded)
        process.has_threads = true;
    machine_save_context(&workspace->context);
    find_stack(&workspace->thread, &workspace->context);
    while (!try_to_send(workspace, &message)) {
        if (is_congested || !process_has_recorder() ||
            read_clock(CLOCK_MONOTONIC) - message.time > PATIENCE_NS) {
            is_congested = true;
            return false;
        }
        pause_briefly();
    }
    is_congested = false;
    return true;
}

static uint64_t rough_weight(size_t size)
{
    uint64_t rate = process.settings.memory_rate;
    return size < rate ? rate + size / 2 : size;
}

uint32_t sampling_announce(size_t size, uint64_t arena_start)
{
    if (!process_is_recorded())
        return NO_CELL;
    uint32_t cell = claim_cell(size);
    if (cell == NO_CELL) {
        board->bytes_without_cell += rough_weight(size);
        return NO_CELL;
    }
    board->cells[cell].arena_start = arena_start;
    board->cells[cell].last_touched = 0;
    uint64_t mask = machine_set_signal_mask(UINT64_MAX);
    size_t index = take_workspace();
    if (!workspaces[index] || !send_stack(workspaces[index], cell, size)) {
        board->bytes_without_slot += rough_weight(size);
        board->cells[cell].state = CELL_VACANT;
        cell = NO_CELL;
    }
    is_taken[index] = false;
    machine_set_signal_mask(mask);
    return cell;
}

static uint64_t state_now(void)
{
    return read_clock(CLOCK_MONOTONIC) | (python_is_shutting_down() ? CELL_BY_SHUTDOWN : 0);
}

void sampling_release(uint32_t cell)
{
    if (cell != NO_CELL)
        board->cells[cell].state = CELL_IS_FREED | state_now();
}

void sampling_shrink(uint32_t cell, size_t size)
{
    if (cell == NO_CELL)
        return;
    uint64_t size_left = board->cells[cell].size_left;
    if (size_left <= size) {
        sampling_release(cell);
        return;
    }
    board->cells[cell].state = state_now();
    board->cells[cell].size_left = size_left - size;
}

void sampling_trim_arena(uint32_t cell, uint64_t start, size_t size)
{
    if (cell != NO_CELL && board->cells[cell].arena_start == start)
        board->cells[cell].arena_start = start + size;
}

void sampling_note_touched(uint32_t cell, uint64_t bytes)
{
    board->cells[cell].last_touched = bytes;
}

void sampling_leave_out(uint32_t cell, size_t size)
{
    if (cell != NO_CELL)
        board->bytes_without_cell += rough_weight(size);
    sampling_shrink(cell, size);
}

bool sampling_prepare(void)
{
    if (!process_has_recorder() || !process.settings.memory_rate)
        return false;
    void *attached = shared_attach_again(process.settings.board_address, board, sizeof *board);
    board = attached ?: board;
    return attached;
}

void sampling_vacate_board(void)
{
    shared_vacate(board, sizeof *board);
}

void sampling_wait_for_samples(void)
{
    for (size_t i = 0; i < MOST_WORKSPACES; i++)
        while (is_taken[i])
            pause_briefly();
}

void sampling_after_fork(void)
{
    for (size_t i = 0; i < MOST_WORKSPACES; i++)
        is_taken[i] = false;
    sampling_begin_process();
}

void sampling_begin_process(void)
{
    allocating = (struct allocating_thread){.python_depth = allocating.python_depth};
    sampling_show_life();
}

void sampling_show_life(void)
{
    if (!board || !process_is_recorded())
        return;
    uint64_t mask = machine_set_signal_mask(UINT64_MAX);
    struct channel_writer writer = {.tid = process_thread_id(KERNEL(SYS_gettid))};
    writer_reserve(&writer, 0);
    writer_send(&writer);
    machine_set_signal_mask(mask);
}

void sampling_note_gap(const char *subject, const char *predicate, const char *consequence)
{
    const char *parts[] = {subject, " ", predicate, consequence};
    char text[BOARD_GAP_SIZE] = {0};
    size_t length = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        for (const char *next = parts[i]; *next && length < sizeof text - 1; next++)
            text[length++] = *next;
    uint64_t hash = hash_bytes(text, length) | 1;
    for (size_t i = 0; board && i < BOARD_GAPS && board->gaps[i].hash != hash; i++) {
        if (atomic_compare_exchange_strong(&board->gaps[i].hash, &(uint64_t){0}, hash)) {
            machine_copy(board->gaps[i].text, (uint64_t)text, sizeof text);
            board->gaps[i].is_ready = true;
            return;
        }
    }
}

void sampling_note_hooks_set(void)
{
    if (board)
        __atomic_store_n(&board->hooks_set, 1, __ATOMIC_RELEASE);
}
