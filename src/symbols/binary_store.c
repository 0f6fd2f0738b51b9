#include "symbols/binary_store.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/text.h"
#include "model/names/installed_path.h"
#include "symbols/binary_content.h"

static const char *keep_text(struct binary_store *store, const char *text)
{
    return string_text(&store->strings, string_intern(&store->strings, text));
}

static const char *keep_name(struct binary_store *store, const char *text)
{
    return string_text(&store->names, string_intern(&store->names, text));
}

static const char *perf_cache_folder(struct binary_store *store)
{
    const char *chosen = getenv("PERF_BUILDID_DIR");
    const char *home = store->options.symfs ?: getenv("HOME");
    if (chosen && *chosen && !store->options.symfs)
        return keep_text(store, chosen);
    struct string_table *strings = &store->strings;
    return home ? string_text(strings, string_intern_printf(strings, "%s/.debug", home)) : NULL;
}

struct binary_store *binary_store_create(const struct binary_store_options *options)
{
    struct binary_store *store = xcalloc(1, sizeof *store);
    store->options = *options;
    /* A recorder that waited for a download would lose samples. */
    store->search =
        (struct debug_search){.root = options->symfs,
                              .cache = perf_cache_folder(store),
                              .use_servers = !options->is_live && !options->asks_no_servers};
    store->kernel_reference = "_text";
    store->stand_in = user_nobody();
    return store;
}

static void binary_destroy(struct binary *binary)
{
    binary_close(binary);
    free(binary->content);
    free(binary);
}

void binary_store_destroy(struct binary_store *store)
{
    if (!store)
        return;
    vec_for_each (binary, &store->binaries)
        binary_destroy(*binary);
    kallsyms_deinit(&store->given_kallsyms);
    kallsyms_deinit(&store->running_kallsyms);
    kallsyms_deinit(&store->cached_kallsyms);
    vec_deinit(&store->binaries);
    vec_deinit(&store->keys);
    vec_deinit(&store->expected);
    hash_index_deinit(&store->key_index);
    string_table_deinit(&store->strings);
    string_table_deinit(&store->names);
    user_deinit(&store->stand_in);
    free(store);
}

void binary_store_release_pages(const struct binary_store *store)
{
    vec_for_each (binary, &store->binaries) {
        const struct binary_content *content = (*binary)->content;
        if (content->file)
            elf_file_release_pages(content->file);
        if (content->debug_file)
            elf_file_release_pages(content->debug_file);
    }
}

void binary_store_set_kernel_release(struct binary_store *store, const char *release)
{
    store->options.kernel_release = keep_text(store, release);
}

void binary_store_set_agent(struct binary_store *store, const struct embedded_file *agent)
{
    store->agent = agent;
}

void binary_store_set_ancestor(struct binary_store *store, int32_t pid)
{
    SCOPED(user_deinit) struct user user = {0};
    if (!process_user_find(pid, &user) || user.uid == 0)
        return;
    user_deinit(&store->stand_in);
    store->stand_in = user_copy_rights(&user);
}

void binary_store_share_dwarf(struct binary_store *store, struct dwarf_ahead *ahead, bool leads)
{
    store->search.ahead = ahead;
    store->leads = ahead && leads;
}

void binary_store_expect(struct binary_store *store, const char *path, const struct build_id *id)
{
    if (!id->size)
        return;
    /* perf lists the kernel under the path of its image, if it found one. */
    const char *name = text_base_name(path);
    if (text_starts_with(name, "vmlinux") || text_ends_with(name, "vmlinux")) {
        store->vmlinux = keep_text(store, path);
        binary_store_expect(store, KERNEL_NAME, id);
    }
    string_id key = string_intern(&store->strings, path);
    vec_extend_to(&store->expected, (size_t)key + 1);
    struct expected_build *expected = &store->expected.items[key];
    expected->is_ambiguous |= expected->id.size && !build_id_equals(&expected->id, id);
    expected->id = expected->is_ambiguous ? (struct build_id){0} : *id;
}

struct expected_build binary_store_expected(const struct binary_store *store, const char *path)
{
    string_id key = string_find(&store->strings, path, strlen(path));
    return key < store->expected.count ? store->expected.items[key] : (struct expected_build){0};
}

bool is_without_file(const char *path)
{
    static const char *const starts[] = {
        "//anon", "/dev/zero", "/anon_hugepage", "/SYSV",
        "[stack", "[heap]",    "[anon",          "/memfd:doublemapper", /* .NET's code */
    };
    return !*path || text_starts_with_any(path, starts, COUNT_OF(starts));
}

static enum binary_kind kind_of(const struct mapping_description *mapping, const char *path,
                                bool is_live)
{
    if (mapping->in_kernel && text_starts_with(path, "[kernel.kallsyms"))
        return BINARY_KERNEL;
    if (mapping->in_kernel)
        return text_starts_with(path, "[guest.") ? BINARY_OTHER : BINARY_KERNEL_MODULE;
    if (text_equals(path, "[vdso]"))
        return BINARY_VDSO;
    /* perf writes this name for JIT memory. A running process has chosen it for a file. */
    if (!is_live && text_starts_with(path, "/tmp/perf-") && text_ends_with(path, ".map"))
        return BINARY_JIT;
    if (is_without_file(path))
        return mapping->executable ? BINARY_JIT : BINARY_OTHER;
    return *path == '[' ? BINARY_OTHER : BINARY_FILE;
}

/* /lib/modules/6.1.0/kernel/fs/nls-base.ko.xz is [nls_base]. */
static const char *module_name(struct binary_store *store, const char *path)
{
    const char *base = text_base_name(path);
    const char *suffix = strstr(base, ".ko");
    if (*base == '[' || !suffix)
        return base;
    SCOPED_FREE char *name = xasprintf("[%.*s]", (int)(suffix - base), base);
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    return keep_text(store, name);
}

static const char *short_name_of(struct binary_store *store, const struct binary *binary)
{
    switch (binary->kind) {
    case BINARY_KERNEL:
        return store->vmlinux ? "[kernel.vmlinux]" : KERNEL_NAME;
    case BINARY_KERNEL_MODULE:
        return module_name(store, binary->path);
    case BINARY_JIT:
        return string_text(
            &store->names,
            string_intern_printf(&store->names, JIT_MODULE_PREFIX " %d", binary->content->pid));
    default:
        return names_agent(binary->path) ? AGENT_BINARY_NAME : text_base_name(binary->path);
    }
}

/* No addresses: the names embedded in a recording find their binary by this key too. */
static struct binary_key key_of(struct binary_store *store, enum binary_kind kind,
                                const struct mapping_description *mapping, const char *path)
{
    char map_path[sizeof "/tmp/perf--2147483648.map"];
    if (kind == BINARY_JIT && is_without_file(path)) {
        snprintf(map_path, sizeof map_path, "/tmp/perf-%d.map", mapping->pid);
        path = map_path;
    }
    struct binary_key key = {
        .path = string_intern(&store->names, kind == BINARY_KERNEL ? KERNEL_NAME : path)};
    if (kind == BINARY_FILE && mapping->build_id.size) {
        memcpy(key.build_id, mapping->build_id.bytes, BUILD_ID_MAX);
    } else if (kind == BINARY_FILE) {
        key.device = mapping->device;
        key.inode = mapping->inode;
    } else {
        key.device = UINT64_MAX - kind;
        /* 32-bit processes have a vDSO of their own. */
        key.inode = kind == BINARY_VDSO && mapping->end && mapping->end <= UINT32_MAX;
    }
    return key;
}

/* Where the key's binary is, or is to be put. Valid until the next call. */
static struct binary **slot_of(struct binary_store *store, const struct binary_key *key)
{
    uint32_t at =
        hash_index_intern(&store->key_index, &store->keys, hash_bytes(key, sizeof *key), id,
                          !memcmp(&store->keys.items[id].key, key, sizeof *key), {.key = *key});
    return &store->keys.items[at].binary;
}

void binary_store_keep_only(struct binary_store *store, const bool *is_kept)
{
    SCOPED(string_table_deinit) struct string_table old_names = store->names;
    store->names = (struct string_table){0};
    SCOPED(vec_deinit) VEC(struct keyed_binary) old_keys = {0};
    vec_append(&old_keys, store->keys.items, store->keys.count);
    store->keys.count = 0;
    hash_index_deinit(&store->key_index);
    vec_for_each (keyed, &old_keys) {
        if (!keyed->binary || !is_kept[keyed->binary->index])
            continue;
        keyed->key.path = string_intern(&store->names, string_text(&old_names, keyed->key.path));
        *slot_of(store, &keyed->key) = keyed->binary;
    }
    uint32_t kept = 0;
    vec_for_each (each, &store->binaries) {
        struct binary *binary = *each;
        if (!is_kept[binary->index]) {
            binary_destroy(binary);
            continue;
        }
        binary->index = kept;
        binary->path = keep_name(store, binary->path);
        binary->name = keep_name(store, binary->name);
        store->binaries.items[kept++] = binary;
    }
    store->binaries.count = kept;
}

static struct binary *add_binary(struct binary_store *store, enum binary_kind kind,
                                 const struct binary_key *key, int32_t pid)
{
    struct binary *binary = xmalloc(sizeof *binary);
    *binary = (struct binary){.index = store->binaries.count,
                              .kind = kind,
                              .path = string_text(&store->names, key->path)};
    binary->content = xmalloc(sizeof *binary->content);
    *binary->content = (struct binary_content){.store = store, .inode = key->inode, .pid = pid};
    if (store->options.opens_no_user_code && (kind == BINARY_FILE || kind == BINARY_JIT))
        binary->content->sought_file = binary->content->sought_debug_file =
            binary->content->has_read_symbols = true;
    if (kind == BINARY_JIT && text_starts_with(binary->path, "/tmp/perf-"))
        binary->content->pid = strtol(binary->path + strlen("/tmp/perf-"), NULL, 10);
    store->openings += kind == BINARY_JIT && store->options.is_live;
    binary->name = short_name_of(store, binary);
    if (kind == BINARY_KERNEL) {
        binary->path = store->vmlinux ?: KERNEL_NAME;
        store->kernel = binary;
    }
    vec_push(&store->binaries, binary);
    return binary;
}

static void note_placement(struct binary *binary, const struct mapping_description *mapping,
                           const char *path)
{
    struct binary_content *content = binary->content;
    uint64_t size = mapping->end - mapping->start;
    if (!size || (binary->kind == BINARY_FILE && (!mapping->executable || size <= content->size)))
        return;
    content->start = mapping->start;
    content->size = size;
    content->file_offset = mapping->file_offset;
    if (binary->kind == BINARY_KERNEL_MODULE)
        content->symbols_shift = content->file_shift = mapping->start;
    const char *bracket = strchr(path, ']');
    if (binary->kind == BINARY_KERNEL && bracket && bracket[1])
        content->store->kernel_reference = keep_text(content->store, bracket + 1);
}

/* One file comes by inode from /proc/PID/maps and by build id from the kernel's records. */
static struct binary *open_live(struct binary_store *store, struct binary *binary,
                                const struct binary_key *key,
                                const struct mapping_description *mapping)
{
    search_live_file(binary, mapping);
    store->openings += binary->content->file != NULL;
    if (mapping->build_id.size || !binary->content->file)
        return binary;
    binary->build_id = binary->content->file->build_id;
    if (!binary->build_id.size)
        return binary;
    struct binary_key by_id = {.path = key->path};
    memcpy(by_id.build_id, binary->build_id.bytes, BUILD_ID_MAX);
    struct binary **known = slot_of(store, &by_id);
    if (!*known || !(*known)->content->file || binary_is_overwritten(*known))
        *known = binary;
    if (*known != binary)
        binary_close(binary);
    binary = *known;
    return *slot_of(store, key) = binary;
}

/* Only root can open a deleted library, but the same build may be open from before. */
static struct binary *opened_before_deletion(struct binary_store *store, struct binary_key key,
                                             const char *path)
{
    SCOPED_FREE char *former = path_under("", path);
    if (text_equals(former, path))
        return NULL;
    key.path = string_intern(&store->names, former);
    struct binary *binary = *slot_of(store, &key);
    return binary && binary->content->file && !binary_is_overwritten(binary) ? binary : NULL;
}

static struct build_id running_build_id(struct binary *binary)
{
    if (binary->kind == BINARY_KERNEL)
        return running_kernel_build_id(NULL);
    if (binary->kind == BINARY_KERNEL_MODULE)
        return running_kernel_build_id(binary->name);
    const struct elf_file *vdso = binary->kind == BINARY_VDSO ? binary_file(binary) : NULL;
    return vdso ? vdso->build_id : (struct build_id){0};
}

struct binary *binary_store_get(struct binary_store *store,
                                const struct mapping_description *mapping)
{
    const char *path = mapping->path ?: "";
    enum binary_kind kind = kind_of(mapping, path, store->options.is_live);
    struct binary_key key = key_of(store, kind, mapping, path);
    bool opens_now = store->options.is_live && kind == BINARY_FILE;
    struct binary *binary = *slot_of(store, &key);
    if (!binary || binary_is_overwritten(binary)) {
        uint32_t generation = binary ? binary->generation + 1 : 0;
        binary = *slot_of(store, &key) = add_binary(store, kind, &key, mapping->pid);
        binary->generation = generation;
    }
    /* A 32-bit vDSO is read from a process that has it. */
    if (store->options.is_live && kind == BINARY_VDSO && key.inode && !binary->content->file) {
        note_placement(binary, mapping, path);
        binary->content->pid = mapping->pid;
        binary->content->sought_file = false;
    }
    if (!binary->build_id.size && mapping->build_id.size)
        binary->build_id = mapping->build_id;
    if (!binary->build_id.size)
        binary->build_id = store->options.is_live ? running_build_id(binary)
                                                  : binary_store_expected(store, binary->path).id;
    /* If the last process that mapped it was gone too soon, this one may do. */
    if (opens_now && !binary->content->file)
        binary = open_live(store, binary, &key, mapping);
    if (opens_now && !binary->content->file && mapping->build_id.size)
        binary = opened_before_deletion(store, key, path) ?: binary;
    if (store->options.is_live && kind == BINARY_JIT)
        jit_meet_process(binary);
    note_placement(binary, mapping, path);
    return binary;
}
