/*
 * Each segment is attached at its place and at once cut down to a page, which mremap can grow
 * again for any user. The gaps are not reserved, since that too would count against ulimit -v.
 * They stay free because they lie far from where the kernel puts the program's own mappings.
 */
#include "agent/cpudist/table/table_mapping.h"

#include <sys/resource.h>
#include <unistd.h>

#include "agent/common/shared.h"
#include "arch/host.h"
#include "base/containers/hash.h"
#include "base/macros.h"

enum {
    PAGE = HOST_LARGEST_PAGE_SIZE,
    GROWTH = 256 << 10,
    FIRST_SIZE = ROUND_UP(sizeof(struct call_table), PAGE)
};
/* The agent takes at most one part in this of a limited address space. */
enum { LIMIT_SHARE = 8 };

/* How far below the libraries the table lies. The spread keeps those of several attachments apart.
 */
#define LEAST_DISTANCE (UINT64_C(64) << 30)
#define DISTANCE_SPREAD (UINT64_C(512) << 30)

struct call_table *call_table;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static size_t mapped;   /* without a gap, from the start */
static size_t attached; /* the end of the last segment that this process holds */

static char *place_of(unsigned segment)
{
    return (char *)call_table + call_table_segment_start(segment, attached);
}

/* How much of a segment is mapped while `total` bytes of the table are. */
static size_t part_of(unsigned segment, size_t total)
{
    return MAX(call_table_segment_size(segment, total), PAGE);
}

static size_t address_allowance(void)
{
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &limit);
    return limit.rlim_cur / LIMIT_SHARE / PAGE * PAGE;
}

size_t table_spare_address_space(void)
{
    size_t allowance = address_allowance();
    return allowance - MIN(allowance, __atomic_load_n(&mapped, __ATOMIC_RELAXED));
}

/* The kernel takes the hint if that range is free, and otherwise finds one that is. */
static char *find_room(size_t size, uint64_t random)
{
    uintptr_t hint = (uintptr_t)&call_table - LEAST_DISTANCE - random % DISTANCE_SPREAD;
    char *room = mmap((void *)hint, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return NULL;
    munmap(room, size);
    return room;
}

/* Unmaps all but the first `kept` bytes of a segment that has just been attached. */
static void trim(int id, char *segment, size_t kept)
{
    struct shmid_ds status;
    if (shmctl(id, IPC_STAT, &status) == 0 && status.shm_segsz > kept)
        munmap(segment + kept, status.shm_segsz - kept);
    madvise(segment, kept, MADV_DONTDUMP);
}

int table_open(const char *address)
{
    size_t allowance = MIN(address_allowance(), UINT32_MAX);
    char *room = find_room(allowance, hash_bytes(address, strlen(address)));
    struct call_table *table = shared_attach(address, room, FIRST_SIZE);
    if (!table)
        return errno;
    const int32_t *ids = table->header.segment_ids;
    trim(ids[0], (char *)table, FIRST_SIZE);
    size_t size = table->size;
    unsigned count = 1;
    for (; count < SHARED_SEGMENTS; count++) {
        size_t start = call_table_segment_start(count, size);
        if (start >= MIN(size, allowance) ||
            shmat(ids[count], (char *)table + start, 0) == MAP_FAILED)
            break;
        trim(ids[count], (char *)table + start, PAGE);
    }
    attached = call_table_segment_start(count, size);
    mapped = FIRST_SIZE;
    call_table = table;
    call_table->was_loaded = true;
    return 0;
}

static void grow(size_t goal)
{
    for (unsigned i = 0; mapped < goal; i++) {
        size_t end = call_table_segment_start(i + 1, goal);
        if (end <= mapped)
            continue;
        if (mremap(place_of(i), part_of(i, mapped), part_of(i, goal), 0) == MAP_FAILED)
            return;
        __atomic_store_n(&mapped, end, __ATOMIC_RELEASE);
    }
}

bool table_map_up_to(size_t size)
{
    if (size <= __atomic_load_n(&mapped, __ATOMIC_ACQUIRE))
        return true;
    int old_errno = errno;
    pthread_mutex_lock(&lock);
    size_t most = MIN(attached, address_allowance());
    if (size <= most)
        grow(MIN(ROUND_UP(size, GROWTH), most));
    bool is_mapped = size <= mapped;
    if (!is_mapped)
        call_table->met_address_limit = true;
    pthread_mutex_unlock(&lock);
    errno = old_errno;
    return is_mapped;
}

bool table_map_used(void)
{
    return table_map_up_to(__atomic_load_n(&call_table->used, __ATOMIC_RELAXED));
}

struct call_table_view table_view(void)
{
    return call_table_view_of(call_table, __atomic_load_n(&mapped, __ATOMIC_ACQUIRE));
}

void table_reset_lock(void)
{
    pthread_mutex_init(&lock, NULL);
}

/* A second mapping of all that is mapped, or NULL. */
static struct call_table *map_again(void)
{
    char *copy = mmap(NULL, mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (copy == MAP_FAILED)
        return NULL;
    for (unsigned i = 0; call_table_segment_size(i, mapped); i++)
        if (mremap(place_of(i), 0, part_of(i, mapped), MREMAP_MAYMOVE | MREMAP_FIXED,
                   copy + call_table_segment_start(i, mapped)) == MAP_FAILED) {
            munmap(copy, mapped);
            return NULL;
        }
    return (struct call_table *)copy;
}

/*
 * A slot is a link in its thread's list of robust mutexes. Without it, the kernel would not find
 * those that the program locked earlier, and they would stay locked when the thread dies.
 */
static void keep_list_links(struct call_table *old)
{
    struct call_table_view view = call_table_view_of(old, mapped);
    pid_t pid = getpid();
    call_table_for_each (struct thread_slot, slot, &view, old->slots)
        if (slot->pid == pid && thread_slot_is_held(slot))
            ((struct thread_slot *)((char *)call_table + ((char *)slot - (char *)old)))->owner =
                slot->owner;
}

void table_abandon(void)
{
    int old_errno = errno;
    table_map_used();
    pthread_mutex_lock(&lock);
    struct call_table *old = call_table->size ? map_again() : NULL;
    bool is_blank =
        call_table->size &&
        mmap(call_table, mapped, PROT_READ | PROT_WRITE,
             MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) != MAP_FAILED;
    if (old && is_blank)
        keep_list_links(old);
    if (old)
        munmap(old, mapped);
    for (unsigned i = 0; call_table_segment_size(i, attached); i++)
        if (!call_table_segment_size(i, mapped))
            munmap(place_of(i), PAGE);
    attached = mapped;
    pthread_mutex_unlock(&lock);
    errno = old_errno;
}
