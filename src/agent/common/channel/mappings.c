#include "agent/common/channel/mappings.h"

#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>

#include "agent/common/channel/kept_mappings.h"
#include "agent/common/exports.h"
#include "agent/common/libc.h"
#include "agent/common/process.h"
#include "base/containers/hash.h"
#include "base/macros.h"
#include "python/layout/recipe.h"

enum { MOST_OBJECTS = 16384, MOST_SEGMENTS = 32 };
enum { NAME_BYTES_COMPARED = 256, HEAD_BYTES_COMPARED = 1024 };

/* An entry of the loader's list. The identity tells it from a later one in the same memory. */
struct listed {
    _Atomic uint64_t node, identity;
};

/* The list's end when the recorder last knew all of it. The node is 0 during an update. */
static struct listed known_end;
static uint64_t program_headers, program_header_count, vdso;

/* Static, since the handler may have little stack. They belong to the thread that set `is_busy`. */
static atomic_bool is_busy;
static struct listed reported[MOST_OBJECTS];
static uint32_t kept_ends[MOST_OBJECTS]; /* where the copies of each one's messages end */
static size_t reported_count;
static bool must_resend; /* the reported ones are known only to another process or recording */
static struct object {
    struct link_map link;
    char name[MAPPING_PATH_SIZE];
    Elf64_Phdr segments[MOST_SEGMENTS];
    size_t segment_count;
    uint32_t kept_end;
} object;

void mappings_forget(void)
{
    known_end.node = 0;
    must_resend = true;
    /* The fork may have cut another thread's update short. */
    if (atomic_exchange(&is_busy, false))
        reported_count = 0;
    program_headers = getauxval(AT_PHDR);
    program_header_count = getauxval(AT_PHNUM);
    vdso = getauxval(AT_SYSINFO_EHDR);
}

/* Returns the entry's identity, or 0 if it cannot be read. */
static uint64_t read_link(struct page_checks *pages, uint64_t node, struct link_map *link)
{
    char bytes[HEAD_BYTES_COMPARED];
    if (!node || !read_shared(pages, link, sizeof *link, node))
        return 0;
    size_t length = read_shared_text(pages, bytes, NAME_BYTES_COMPARED, (uint64_t)link->l_name);
    uint64_t name = hash_bytes(bytes, length);
    /* The same name may lead to another file. Its head differs, as that holds the build id. */
    length = read_shared_prefix(pages, bytes, sizeof bytes, link->l_addr);
    return (name ^ hash_bytes(bytes, length) ^ hash_u64(link->l_addr) ^ (uint64_t)link->l_ld) | 1;
}

static bool is_still_loaded(struct page_checks *pages, const struct listed *entry,
                            struct link_map *link)
{
    uint64_t node = entry->node;
    uint64_t identity = read_link(pages, node, link);
    if (!identity || identity != entry->identity)
        return false;
    uint64_t successor = 0;
    uint64_t pointer = (uint64_t)link->l_prev + offsetof(struct link_map, l_next);
    return !link->l_prev ||
           (read_shared(pages, &successor, sizeof successor, pointer) && successor == node);
}

static bool read_segments(struct page_checks *pages)
{
    uint64_t address = program_headers;
    object.segment_count = program_header_count;
    if (object.link.l_prev) {
        Elf64_Ehdr header;
        if (!read_shared(pages, &header, sizeof header, object.link.l_addr) ||
            memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
            return false;
        address = object.link.l_addr + header.e_phoff;
        object.segment_count = header.e_phnum;
    }
    object.segment_count = MIN(object.segment_count, MOST_SEGMENTS);
    return read_shared(pages, object.segments, object.segment_count * sizeof(Elf64_Phdr), address);
}

static void add_notes(struct page_checks *pages, struct mapping_message *mapping)
{
    for (size_t i = 0; i < object.segment_count; i++) {
        const Elf64_Phdr *segment = &object.segments[i];
        size_t size = MIN(segment->p_filesz, sizeof mapping->notes - mapping->notes_size);
        if (segment->p_type == PT_NOTE && segment->p_align <= 4 &&
            read_shared(pages, mapping->notes + mapping->notes_size, size,
                        object.link.l_addr + segment->p_vaddr))
            mapping->notes_size += size;
    }
}

static char *put_text(char *to, const char *text)
{
    while ((*to = *text++))
        to++;
    return to;
}

static char *put_hex(char *to, uint64_t value)
{
    for (int shift = (63 - __builtin_clzll(value | 1)) / 4 * 4; shift >= 0; shift -= 4)
        *to++ = "0123456789abcdef"[value >> shift & 15];
    *to = '\0';
    return to;
}

/* The kernel's name has no links in it, is never relative, and shows if the file is gone. */
static long read_true_path(struct mapping_message *mapping)
{
    char link[64];
    char *end = put_hex(put_text(link, "/proc/self/map_files/"), mapping->start);
    put_hex(put_text(end, "-"), mapping->end);
    long length = KERNEL(SYS_readlinkat, AT_FDCWD, link, mapping->path, MAPPING_PATH_SIZE - 1);
    if (length <= 0 && !object.link.l_prev)
        length = KERNEL(SYS_readlinkat, AT_FDCWD, "/proc/thread-self/exe", mapping->path,
                        MAPPING_PATH_SIZE - 1);
    mapping->path[MAX(length, 0)] = '\0';
    return length;
}

/* Returns the path's length. */
static size_t add_file(struct mapping_message *mapping)
{
    if (vdso && mapping->start == vdso)
        return put_text(mapping->path, "[vdso]") - mapping->path;
    /* Every process reports the agent, whose name needs no costly look into /proc. */
    long length = object.link.l_ld == _DYNAMIC ? 0 : read_true_path(mapping);
    if (length <= 0 || memcmp(mapping->path, "/memfd:", strlen("/memfd:")) == 0)
        length = put_text(mapping->path, object.name) - mapping->path;
    mapping_identify_file(mapping);
    return length;
}

static bool report_segment(struct agent_thread *thread, const Elf64_Phdr *segment)
{
    struct mapping_message *mapping =
        writer_reserve(&thread->writer, sizeof *mapping + MAPPING_PATH_SIZE);
    if (!mapping)
        return false;
    uint64_t start = object.link.l_addr + segment->p_vaddr;
    uint64_t slack = start % MACHINE_PAGE_SIZE;
    *mapping =
        (struct mapping_message){.start = start - slack,
                                 .end = ROUND_UP(start + segment->p_filesz, MACHINE_PAGE_SIZE),
                                 .file_offset = segment->p_offset - slack};
    add_notes(&thread->pages, mapping);
    size_t size = sizeof *mapping + add_file(mapping) + 1;
    object.kept_end = kept_mappings_put(object.kept_end, mapping, size);
    writer_add(&thread->writer, MESSAGE_MAPPING, size);
    return true;
}

static uint64_t find_in_memory(const void *exports, const char *name)
{
    return exports_find(exports, name);
}

static bool read_from_memory(const void *exports, void *to, size_t size, uint64_t address)
{
    return read_shared(((const struct exports *)exports)->pages, to, size, address);
}

static void look_for_python(struct page_checks *pages)
{
    struct exports exports = exports_of(pages, &object.link);
    struct python_image image = {
        .find = find_in_memory, .read = read_from_memory, .context = &exports};
    if (exports_find(&exports, PYTHON_TELLING_SYMBOL) &&
        python_find_target(&image, python_find_minor(&image), &process.python))
        atomic_store(&process.has_python, true);
}

static bool report_code(struct agent_thread *thread)
{
    if (!read_segments(&thread->pages))
        return true;
    read_shared_text(&thread->pages, object.name, sizeof object.name, (uint64_t)object.link.l_name);
    for (size_t i = 0; i < object.segment_count; i++)
        if (object.segments[i].p_type == PT_LOAD && object.segments[i].p_flags & PF_X &&
            !report_segment(thread, &object.segments[i]))
            return false;
    return true;
}

static uint32_t kept_start(size_t index)
{
    return index ? kept_ends[index - 1] : 0;
}

/* From the first object that has changed, all count as new. */
static void resend_reported_objects(struct agent_thread *thread)
{
    size_t sent = 0;
    while (sent < reported_count &&
           is_still_loaded(&thread->pages, &reported[sent], &object.link) &&
           kept_mappings_send(&thread->writer, kept_start(sent), kept_ends[sent]))
        sent++;
    reported_count = sent;
    must_resend = false;
}

static bool report_new_objects(struct agent_thread *thread)
{
    if (must_resend)
        resend_reported_objects(thread);
    while (reported_count &&
           !is_still_loaded(&thread->pages, &reported[reported_count - 1], &object.link))
        reported_count--;
    uint64_t node = (uint64_t)(reported_count ? object.link.l_next : libc_first_object());
    for (uint64_t identity; reported_count < MOST_OBJECTS &&
                            (identity = read_link(&thread->pages, node, &object.link));
         node = (uint64_t)object.link.l_next) {
        /* Another thread may just have freed this entry, and freed memory can lead in a circle. */
        if (reported_count && (uint64_t)object.link.l_prev != reported[reported_count - 1].node)
            break;
        object.kept_end = kept_start(reported_count);
        if (!report_code(thread))
            return false;
        kept_ends[reported_count] = object.kept_end;
        if (!process.has_python)
            look_for_python(&thread->pages);
        reported[reported_count++] = (struct listed){.node = node, .identity = identity};
    }
    return true;
}

void mappings_report_agent(struct agent_thread *thread)
{
    const struct link_map *link = libc_first_object();
    while (link && link->l_ld != _DYNAMIC)
        link = link->l_next;
    if (!link)
        return;
    thread->pages = (struct page_checks){0};
    object.link = *link;
    object.kept_end = NOT_KEPT;
    report_code(thread);
}

static const struct channel_hint *own_hint(void)
{
    return &process.channel->hints[process.image % CHANNEL_HINTS];
}

static bool has_hint(void)
{
    return !process.has_python && own_hint()->image == process.image;
}

bool mappings_update(struct agent_thread *thread)
{
    /* The loader adds only at the end of its list, so nothing is new while that entry is last. */
    struct link_map link;
    bool is_known = is_still_loaded(&thread->pages, &known_end, &link) && !link.l_next;
    if (is_known && !has_hint())
        return true;
    /* Another thread is updating. It may be waiting for a CPU, so this one does not wait for it. */
    if (atomic_exchange(&is_busy, true))
        return is_known;
    known_end.node = 0;
    is_known = report_new_objects(thread);
    if (has_hint()) {
        process.python = own_hint()->target;
        atomic_thread_fence(memory_order_acquire);
        atomic_store(&process.has_python, own_hint()->image == process.image);
    }
    writer_send(&thread->writer);
    if (is_known && reported_count) {
        known_end.identity = reported[reported_count - 1].identity;
        known_end.node = reported[reported_count - 1].node;
    }
    atomic_store(&is_busy, false);
    return is_known;
}
