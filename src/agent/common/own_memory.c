#include "agent/common/own_memory.h"

#include <errno.h>
#include <sys/uio.h>

#include "agent/common/process.h"
#include "base/macros.h"

/* sigprocmask reads its set before it rejects an unknown operation, so it probes an address. */
static bool is_readable(struct page_checks *pages, uint64_t page)
{
    uint64_t *known = &pages->readable[page % COUNT_OF(pages->readable)];
    if (page && *known != page &&
        KERNEL(SYS_rt_sigprocmask, -1, page * LEAST_PAGE_SIZE, NULL, sizeof page) == -EINVAL)
        *known = page;
    return page && *known == page;
}

size_t read_own_prefix(struct page_checks *pages, void *to, size_t size, uint64_t from)
{
    size_t good = 0;
    while (good < size && is_readable(pages, (from + good) / LEAST_PAGE_SIZE))
        good += LEAST_PAGE_SIZE - (from + good) % LEAST_PAGE_SIZE;
    good = MIN(good, size);
    machine_copy(to, from, good);
    return good;
}

bool read_own(struct page_checks *pages, void *to, size_t size, uint64_t from)
{
    return read_own_prefix(pages, to, size, from) == size;
}

size_t read_shared_prefix(struct page_checks *pages, void *to, size_t size, uint64_t from)
{
    if (process.has_threads) {
        struct iovec here = {to, size};
        struct iovec there = {(void *)from, size};
        long copied = KERNEL(SYS_process_vm_readv, process.own_pid, &here, 1, &there, 1);
        if (copied == -ESRCH) /* the first thread has ended */
            copied = KERNEL(SYS_process_vm_readv, KERNEL(SYS_gettid), &here, 1, &there, 1);
        /* Any other failure is a refusal of the call itself. */
        if (copied >= 0 || copied == -EFAULT)
            return MAX(copied, 0);
    }
    return read_own_prefix(pages, to, size, from);
}

bool read_shared(struct page_checks *pages, void *to, size_t size, uint64_t from)
{
    return read_shared_prefix(pages, to, size, from) == size;
}

size_t read_shared_text(struct page_checks *pages, char *to, size_t size, uint64_t from)
{
    enum { STEP = 256 };
    size_t length = 0;
    while (length < size - 1) {
        size_t to_page_end = LEAST_PAGE_SIZE - (from + length) % LEAST_PAGE_SIZE;
        size_t end = MIN(length + MIN(to_page_end, STEP), size - 1);
        if (!read_shared(pages, to + length, end - length, from + length))
            break;
        while (length < end && to[length])
            length++;
        if (length < end)
            break;
    }
    to[length] = '\0';
    return length;
}
