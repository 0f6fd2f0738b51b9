#include "agent/cpudist/table/table.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/common/libc.h"
#include "base/containers/hash.h"

void table_refuse(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(call_table->refusal, sizeof call_table->refusal, format, arguments);
    va_end(arguments);
}

void table_note_obstacle(const char *path, const char *obstacle)
{
    enum { LONGEST_PATH = TABLE_NOTE_SIZE * 2 / 3 };
    char note[TABLE_NOTE_SIZE] = "";
    size_t excess = MAX(strlen(path), LONGEST_PATH) - LONGEST_PATH;
    char *end = stpcpy(stpcpy(stpcpy(note, excess ? "..." : ""), path + excess), " ");
    memcpy(end, obstacle, strnlen(obstacle, note + sizeof note - 1 - end));
    bool is_new = call_table->obstacle_count < TABLE_EXAMPLES;
    for (size_t i = 0; i < TABLE_EXAMPLES; i++)
        is_new &= memcmp(call_table->obstacles[i], note, sizeof note) != 0;
    uint32_t place = is_new ? __atomic_fetch_add(&call_table->obstacle_count, 1, __ATOMIC_RELAXED)
                            : TABLE_EXAMPLES;
    if (place < TABLE_EXAMPLES)
        memcpy(call_table->obstacles[place], note, sizeof note);
}

static table_offset allocate_below(size_t size, uint64_t limit)
{
    size = ROUND_UP(size, TABLE_ALIGNMENT);
    uint64_t start = __atomic_load_n(&call_table->used, __ATOMIC_RELAXED);
    do {
        if (start + size > limit || !table_map_up_to(start + size))
            return 0;
    } while (!__atomic_compare_exchange_n(&call_table->used, &start, start + size, true,
                                          __ATOMIC_RELAXED, __ATOMIC_RELAXED));
    return start;
}

table_offset table_allocate(size_t size)
{
    return allocate_below(size, call_table->size);
}

/* The last quarter is kept for the counts of the functions that are in the table. */
static table_offset allocate_function(size_t size)
{
    return allocate_below(size, call_table->size / 4 * 3);
}

/* Puts a part at the head of a list, unless the head is no longer `*next`. */
static bool publish(table_offset *head, table_offset *next, table_offset part)
{
    return __atomic_compare_exchange_n(head, next, part, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}

static table_offset find_function(table_offset at, const char *file, const char *name,
                                  uint32_t line)
{
    if (!table_map_used())
        return 0;
    while (at) {
        const struct call_table_function *function = table_at(at);
        if (function->line == line && strcmp(function->text + function->file_size, name) == 0 &&
            strcmp(function->text, file) == 0)
            break;
        at = function->next;
    }
    return at;
}

/* Without printf, which takes kilobytes of the program's stack. */
static void put_example(char *out, const char *name, const char *file)
{
    out = stpcpy(mempcpy(out, name, strnlen(name, TABLE_NOTE_SIZE * 6 / 10)), " (");
    stpcpy(mempcpy(out, file, strnlen(file, TABLE_NOTE_SIZE * 3 / 10)), ")");
}

static void note_left_out(const char *file, const char *name)
{
    if (call_table->example_count >= TABLE_EXAMPLES)
        return;
    uint32_t place = __atomic_fetch_add(&call_table->example_count, 1, __ATOMIC_RELAXED);
    if (place < TABLE_EXAMPLES)
        put_example(call_table->examples[place], name, basename(file));
}

table_offset table_add_function(const char *file, size_t import_length, const char *name,
                                uint32_t line)
{
    size_t file_size = strlen(file) + 1;
    size_t name_size = strlen(name) + 1;
    uint64_t hash = hash_pair(hash_bytes(file, file_size), hash_bytes(name, name_size) + line);
    table_offset *head = &call_table->functions[hash % TABLE_HASH_SIZE];
    table_offset first = __atomic_load_n(head, __ATOMIC_ACQUIRE);
    table_offset found = find_function(first, file, name, line);
    if (found)
        return found;
    table_offset added = 0;
    if (call_table->function_count < TABLE_PAGES * TABLE_PAGE_ROWS)
        added = allocate_function(sizeof(struct call_table_function) + file_size + name_size);
    if (!added) {
        note_left_out(file, name);
        return 0;
    }
    struct call_table_function *function = table_at(added);
    uint32_t number = __atomic_fetch_add(&call_table->function_count, 1, __ATOMIC_RELAXED);
    *function = (struct call_table_function){.next = first,
                                             .number = number,
                                             .line = line,
                                             .file_size = file_size,
                                             .name_size = name_size,
                                             .import_length = import_length};
    memcpy(function->text, file, file_size);
    memcpy(function->text + file_size, name, name_size);
    while (!found && !publish(head, &function->next, added))
        found = find_function(function->next, file, name, line);
    return found ? found : added;
}

table_offset table_find_row(struct thread_slot *slot, table_offset function)
{
    uint32_t number = ((struct call_table_function *)table_at(function))->number;
    if (number >= TABLE_PAGES * TABLE_PAGE_ROWS)
        return 0;
    table_offset *page = &slot->pages[number / TABLE_PAGE_ROWS];
    if (!*page)
        *page = table_allocate(TABLE_PAGE_ROWS * sizeof(table_offset));
    if (!*page)
        return 0;
    table_offset *place = (table_offset *)table_at(*page) + number % TABLE_PAGE_ROWS;
    table_offset added = *place ? 0 : table_allocate(sizeof(struct call_table_row));
    if (added) {
        ((struct call_table_row *)table_at(added))->function = function;
        __atomic_store_n(place, added, __ATOMIC_RELEASE);
    }
    return *place;
}

static bool need_octave(struct call_table_durations *durations, uint64_t ticks)
{
    table_offset *octave = &durations->octaves[duration_bucket(ticks) / DURATION_STEPS];
    if (!*octave)
        *octave = table_allocate(DURATION_STEPS * sizeof(uint64_t));
    return *octave;
}

void table_count_call(struct call_table_row *row, uint64_t exclusive, uint64_t inclusive)
{
    exclusive = MIN(exclusive, DURATION_LONGEST);
    inclusive = MIN(inclusive, DURATION_LONGEST);
    if (!need_octave(&row->exclusive, exclusive) || !need_octave(&row->inclusive, inclusive)) {
        table_count_left_out_of(row->function);
        return;
    }
    row->exclusive.longest = MAX(row->exclusive.longest, exclusive);
    row->inclusive.longest = MAX(row->inclusive.longest, inclusive);
    table_count_usual_call(row, exclusive, inclusive);
}

/* Puts the chunk's calls in front of the list of free ones, and returns the new head. */
static table_offset free_calls(struct call_table_chunk *chunk, table_offset first)
{
    for (size_t i = TABLE_CHUNK_CALLS; i--;) {
        chunk->calls[i] = (struct open_call){.caller = first};
        first = table_offset_of(&chunk->calls[i]);
    }
    return first;
}

table_offset table_add_calls(struct thread_slot *slot)
{
    /* A deep recursion must leave room for the buckets that its calls will end in. */
    table_offset added = allocate_below(sizeof(struct call_table_chunk), call_table->size / 8 * 7);
    if (!added)
        return 0;
    struct call_table_chunk *chunk = table_at(added);
    chunk->next = slot->chunks;
    __atomic_store_n(&slot->chunks, added, __ATOMIC_RELEASE);
    return free_calls(chunk, 0);
}

static void count_unfinished(void *slot, table_offset function, uint64_t exclusive,
                             uint64_t inclusive)
{
    table_offset found = table_find_row(slot, function);
    if (!found) {
        table_count_left_out_of(function);
        return;
    }
    struct call_table_row *row = table_at(found);
    row->unfinished++;
    table_count_call(row, exclusive, inclusive);
}

static struct thread_slot *take_over_slot(void)
{
    struct thread_slot *slot;
    table_offset first = __atomic_load_n(&call_table->slots, __ATOMIC_ACQUIRE);
    for (table_offset at = table_map_used() ? first : 0; at; at = slot->next) {
        slot = table_at(at);
        if (thread_slot_is_held(slot) || slot->is_retired || slot->is_musls != libc_is_musl())
            continue;
        int outcome = pthread_mutex_trylock(&slot->owner.mutex);
        if (outcome == EOWNERDEAD)
            outcome = pthread_mutex_consistent(&slot->owner.mutex);
        if (outcome != 0)
            continue;
        /* Its last owner may have added parts since we looked. */
        if (table_map_used())
            return slot;
        pthread_mutex_unlock(&slot->owner.mutex);
        break;
    }
    return NULL;
}

static struct thread_slot *add_slot(void)
{
    table_offset added = table_allocate(sizeof(struct thread_slot));
    if (!added)
        return NULL;
    struct thread_slot *slot = table_at(added);
    slot->is_musls = libc_is_musl();
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&slot->owner.mutex, &kind);
    pthread_mutexattr_destroy(&kind);
    pthread_mutex_lock(&slot->owner.mutex);
    while (!publish(&call_table->slots, &slot->next, added))
        continue;
    return slot;
}

struct thread_slot *table_claim_slot(table_offset *first_free_call)
{
    struct thread_slot *slot = take_over_slot() ?: add_slot();
    if (!slot)
        return NULL;
    struct call_table_view view = table_view();
    call_table_visit_open_calls(&view, slot, count_unfinished, slot);
    slot->innermost = 0;
    *first_free_call = 0;
    for (table_offset at = slot->chunks; at; at = ((struct call_table_chunk *)table_at(at))->next)
        *first_free_call = free_calls(table_at(at), *first_free_call);
    struct stat namespace;
    slot->pid_namespace = stat("/proc/self/ns/pid", &namespace) == 0 ? namespace.st_ino : 0;
    slot->pid = getpid();
    slot->tid = gettid();
    slot->seen_tid = 0;
    return slot;
}
