#include "pgo/pseudo_probes.h"

#include <endian.h>

/* libiberty has it, but does not install its header. */
void *md5_buffer(const char *data, size_t size, void *digest);

enum { KIND_BITS = 0xf, IS_SENTINEL = 0x20, HAS_DISCRIMINATOR = 0x40, IS_RELATIVE = 0x80 };
enum { DEEPEST_INLINING = 1000 };
#define AMBIGUOUS UINT64_MAX

struct reader {
    struct pseudo_probes *probes;
    struct cursor descriptions, trees;
    struct map described; /* the offsets of checksums in `descriptions`, by the hash of a name */
    uint64_t address;     /* of the last probe, or 0 if the function is not in the binary */
};

void pseudo_probes_deinit(struct pseudo_probes *probes)
{
    map_deinit(&probes->starts);
    vec_deinit(&probes->functions);
    vec_deinit(&probes->probes);
}

void pseudo_probes_add_start(struct pseudo_probes *probes, const char *name, uint64_t address)
{
    uint64_t digest[2];
    md5_buffer(name, strlen(name), digest);
    uint64_t *start = &map_insert(&probes->starts, le64toh(digest[0]))->value;
    *start = *start && *start != address ? AMBIGUOUS : address;
}

static uint64_t start_of(const struct reader *reader, uint64_t name_hash)
{
    const struct map_entry *start = map_find(&reader->probes->starts, name_hash);
    return start && start->value != AMBIGUOUS ? start->value : 0;
}

static void read_description(struct cursor *at, struct probed_function *function)
{
    function->checksum = cursor_u64(at);
    function->name_length = cursor_uleb128(at);
    function->name = cursor_bytes(at, function->name_length);
}

/* A sentinel is no probe. It names the piece of a split function from which addresses count. */
static void read_probe(struct reader *reader, uint32_t function)
{
    struct cursor *at = &reader->trees;
    struct pseudo_probe probe = {.function = function, .index = cursor_uleb128(at)};
    uint8_t flags = cursor_u8(at);
    if (flags & IS_RELATIVE) {
        int64_t distance = cursor_sleb128(at);
        reader->address += reader->address ? distance : 0;
    } else {
        reader->address = flags & IS_SENTINEL ? start_of(reader, cursor_u64(at)) : cursor_u64(at);
    }
    probe.address = reader->address;
    probe.discriminator = flags & HAS_DISCRIMINATOR ? cursor_uleb128(at) : 0;
    probe.is_call = flags & KIND_BITS;
    if (probe.address && !(flags & IS_SENTINEL))
        vec_push(&reader->probes->probes, probe);
}

static void read_tree(struct reader *reader, uint32_t caller, unsigned depth)
{
    struct cursor *at = &reader->trees;
    struct probed_function function = {.caller = caller,
                                       .call_probe = depth ? cursor_uleb128(at) : 0};
    uint64_t name_hash = cursor_u64(at);
    const struct map_entry *described = map_find(&reader->described, name_hash);
    if (!described || depth > DEEPEST_INLINING) {
        cursor_fail(at);
        return;
    }
    cursor_seek(&reader->descriptions, described->value);
    read_description(&reader->descriptions, &function);
    uint32_t id = reader->probes->functions.count;
    vec_push(&reader->probes->functions, function);
    if (!depth)
        reader->address = start_of(reader, name_hash);
    uint64_t probes = cursor_uleb128(at);
    uint64_t inlined = cursor_uleb128(at);
    for (; probes && !at->failed; probes--)
        read_probe(reader, id);
    for (; inlined && !at->failed; inlined--)
        read_tree(reader, id, depth + 1);
}

bool pseudo_probes_read(struct pseudo_probes *probes, struct cursor descriptions,
                        struct cursor trees)
{
    struct reader reader = {.probes = probes, .descriptions = descriptions, .trees = trees};
    while (cursor_left(&descriptions)) {
        uint64_t name_hash = cursor_u64(&descriptions);
        map_insert(&reader.described, name_hash)->value = cursor_offset(&descriptions);
        struct probed_function function;
        read_description(&descriptions, &function);
        if (!function.name_length ||
            (function.name && memchr(function.name, 0, function.name_length)))
            cursor_fail(&descriptions);
    }
    while (!descriptions.failed && cursor_left(&reader.trees))
        read_tree(&reader, NO_ID, 0);
    map_deinit(&reader.described);
    vec_sort(&probes->probes, compare_u64);
    return !descriptions.failed && !reader.trees.failed;
}
