#include "symbols/binary.h"

#include <elf.h>

#include "arch/code_walk.h"
#include "base/alloc.h"
#include "object/dwarf/dwarf_ahead.h"
#include "object/elf_symbols.h"
#include "object/go/go_table.h"
#include "object/symbol_table.h"
#include "symbols/binary_content.h"

void binary_close(struct binary *binary)
{
    struct binary_content *content = binary->content;
    function_list_deinit(&content->embedded);
    jit_sources_destroy(content->jit);
    symbol_table_deinit(&content->symbols);
    frame_table_destroy(content->frame_table);
    for (size_t i = 0; i < DEBUG_EXTENT_COUNT; i++)
        debug_info_destroy(content->debug_info[i]);
    elf_file_destroy(content->mini_debug_file);
    elf_file_destroy(content->debug_file);
    elf_file_destroy(content->file);
    user_deinit(&content->user);
    *content = (struct binary_content){
        .store = content->store, .inode = content->inode, .pid = content->pid, .sought_file = true};
}

bool binary_is_overwritten(struct binary *binary)
{
    struct binary_content *content = binary->content;
    if (content->store->options.is_live && content->file && !content->is_overwritten)
        content->is_overwritten = elf_file_was_overwritten(content->file);
    return content->is_overwritten;
}

const struct user *binary_user(const struct binary *binary)
{
    return &binary->content->user;
}

void binary_set_recorded_user(struct binary *binary, const struct user *user)
{
    struct binary_content *content = binary->content;
    /* The files under --symfs are the reader's own choice. */
    if (!content->store->options.uses_recorded_rights || content->store->options.symfs)
        return;
    user_deinit(&content->user);
    content->user = user_copy_rights(user);
}

const struct elf_file *binary_file(struct binary *binary)
{
    struct binary_content *content = binary->content;
    if (content->sought_file)
        return content->file;
    content->sought_file = true;
    /* In a pipe, build ids may follow the mappings. */
    if (!binary->build_id.size)
        binary->build_id = binary_store_expected(content->store, binary->path).id;
    if (binary->kind == BINARY_KERNEL)
        content->file = kernel_search_image(binary);
    else if (binary->kind != BINARY_JIT && binary->kind != BINARY_OTHER)
        content->file = search_recorded_file(binary);
    return content->file;
}

const struct elf_file *binary_debug_file(struct binary *binary)
{
    struct binary_content *content = binary->content;
    if (content->sought_debug_file || binary->kind == BINARY_KERNEL)
        return content->debug_file;
    const struct elf_file *file = binary_file(binary);
    const struct debug_search *search = &content->store->search;
    SCOPED_USER_LOAN(&content->user, LOAN_FILES);
    content->debug_file = file ? debug_file_find(search, file, binary->path)
                               : debug_file_find_by_id(search, &binary->build_id, binary->path);
    content->sought_debug_file = file || !content->store->options.is_live || content->debug_file;
    return content->debug_file;
}

/* It may name a further file, which it shares with others. */
static struct debug_info *open_debug_info(const struct binary_content *content,
                                          const struct elf_file *file, enum debug_extent extent)
{
    SCOPED_USER_LOAN(&content->user, LOAN_FILES);
    return debug_info_create(file, &content->store->search, extent);
}

struct debug_info *binary_debug_info(struct binary *binary, enum debug_extent extent)
{
    struct binary_content *content = binary->content;
    struct debug_info **info = &content->debug_info[extent];
    if (content->sought_debug_info[extent])
        return *info;
    content->sought_debug_info[extent] = true;
    if (binary_file(binary))
        *info = open_debug_info(content, content->file, extent);
    if (!*info && binary->kind != BINARY_KERNEL_MODULE && binary_debug_file(binary))
        *info = open_debug_info(content, content->debug_file, extent);
    if (!*info && content->file)
        *info = debug_info_create_for_go(content->file);
    return *info;
}

static const struct elf_file *get_debug_file(void *binary)
{
    return binary_debug_file(binary);
}

/* Downloads are left to the store that needs them. */
static void unpack_dwarf_ahead(const struct binary *binary)
{
    const struct elf_file *file = binary->content->file;
    struct debug_search search = binary->content->store->search;
    search.use_servers = false;
    SCOPED(elf_file_scoped)
    struct elf_file *separate =
        elf_file_section(file, ".debug_info") ? NULL : debug_file_find(&search, file, binary->path);
    dwarf_ahead_start(search.ahead, separate ?: file);
}

struct frame_table *binary_frame_table(struct binary *binary)
{
    struct binary_content *content = binary->content;
    if (content->frame_table || !binary_file(binary))
        return content->frame_table;
    if (content->store->leads)
        unpack_dwarf_ahead(binary);
    content->frame_table = frame_table_create(content->file, get_debug_file, binary);
    return content->frame_table;
}

static const struct elf_file *if_unstripped(const struct elf_file *file)
{
    return file && elf_file_section(file, ".symtab") ? file : NULL;
}

static void read_file_symbols(struct binary *binary)
{
    struct binary_content *content = binary->content;
    const struct elf_file *file = binary_file(binary);
    const struct elf_file *whole = if_unstripped(file) ?: if_unstripped(binary_debug_file(binary));
    if (!whole && file)
        content->mini_debug_file = elf_open_mini_debug_info(file);
    if (content->mini_debug_file)
        elf_add_symbols(content->mini_debug_file, &content->symbols);
    if (whole || file)
        elf_add_symbols(whole ?: file, &content->symbols);
    if (!whole && file) {
        struct go_table go = go_table_find(file);
        go_add_symbols(&go, &content->symbols);
    }
    if (file && arch_of(file->machine))
        elf_add_plt_symbols(file, arch_of(file->machine)->find_plt_stubs, &content->symbols);
    symbol_table_finish(&content->symbols);
    /* A recorder may yet get at the file through another process. */
    content->has_read_symbols = file || whole || !content->store->options.is_live;
    if (content->store->options.is_live && (whole || file))
        elf_file_release_pages(whole ?: file);
}

const struct symbol_table *binary_symbols(struct binary *binary)
{
    struct binary_content *content = binary->content;
    if (content->has_read_symbols || binary->kind == BINARY_JIT || binary->kind == BINARY_OTHER)
        return &content->symbols;
    content->has_read_symbols = true;
    if (binary->kind == BINARY_KERNEL)
        kernel_read_symbols(binary);
    else if (binary->kind == BINARY_KERNEL_MODULE)
        kernel_read_module_symbols(binary);
    else
        read_file_symbols(binary);
    return &content->symbols;
}

bool binary_has_changed(struct binary *binary)
{
    binary_file(binary);
    return binary->content->has_changed;
}

/* A debug file keeps its segments' addresses but not their offsets. The mapping tells those. */
static bool address_by_debug_file(struct binary *binary, uint64_t offset, uint64_t *address)
{
    const struct binary_content *content = binary->content;
    const struct elf_file *file = binary_debug_file(binary);
    if (!file || offset - content->file_offset >= content->size)
        return false;
    unsigned fits = 0;
    /* The recording's machine had pages of 4, 16 or 64 KB. */
    for (uint64_t page = 4 << 10; !fits && page <= 64 << 10; page *= 4) {
        vec_for_each (segment, &file->segments) {
            uint64_t start = segment->address - segment->address % page;
            if (segment->type == PT_LOAD && segment->flags & PF_X &&
                ROUND_UP(segment->address + segment->memory_size, page) - start == content->size) {
                *address = start + offset - content->file_offset;
                fits++;
            }
        }
    }
    return fits == 1;
}

static bool is_in_kernel(const struct binary *binary)
{
    return binary->kind == BINARY_KERNEL || binary->kind == BINARY_KERNEL_MODULE;
}

bool binary_address_of(struct binary *binary, uint64_t offset, uint64_t *address)
{
    struct binary_content *content = binary->content;
    if (binary->kind != BINARY_FILE && binary->kind != BINARY_VDSO) {
        bool has_image = binary->kind == BINARY_KERNEL && binary_file(binary);
        *address = has_image ? offset - content->file_shift : offset;
        return true;
    }
    const struct binary_function *embedded = function_list_find(&content->embedded, offset);
    if (embedded) {
        *address = embedded->address + (offset - embedded->offset);
        return true;
    }
    return binary_file(binary) ? elf_file_address_of(content->file, offset, address)
                               : address_by_debug_file(binary, offset, address);
}

static bool find_jit_function(struct binary *binary, uint64_t offset,
                              struct binary_function *function)
{
    const struct jit_function *found = jit_function_at(binary, offset);
    if (found)
        *function = (struct binary_function){.offset = found->code.start,
                                             .size = found->code.size,
                                             .address = found->code.start,
                                             .name = found->code.name};
    return found;
}

static bool find_symbol(struct binary *binary, uint64_t offset, struct binary_function *function)
{
    if (binary->kind == BINARY_JIT)
        return find_jit_function(binary, offset, function);
    const struct symbol_table *table = binary_symbols(binary);
    uint64_t address;
    if (!table->symbols.count || !binary_address_of(binary, offset, &address))
        return false;
    uint64_t listed = is_in_kernel(binary) ? offset - binary->content->symbols_shift : address;
    const struct symbol *symbol = symbol_table_find(table, listed);
    if (!symbol)
        return false;
    uint64_t into = listed - symbol->start;
    *function =
        (struct binary_function){.offset = offset - into,
                                 .size = symbol->size,
                                 .address = address - into,
                                 .name = symbol->name,
                                 .size_is_assumed = symbol->size_is_assumed,
                                 .unit = symbol_source_unit(&binary->content->symbols, symbol)};
    return true;
}

bool binary_symbol_at(struct binary *binary, uint64_t offset, struct binary_function *function)
{
    const struct binary_function *embedded = function_list_find(&binary->content->embedded, offset);
    if (!embedded || !*embedded->name)
        return find_symbol(binary, offset, function);
    *function = *embedded;
    return true;
}

/* A label without a size must not lend its name to the stripped functions that follow it. */
static bool find_bounded(struct binary *binary, uint64_t offset, struct binary_function *function)
{
    if (binary_is_overwritten(binary))
        return false;
    bool is_named = find_symbol(binary, offset, function);
    if ((is_named && !function->size_is_assumed) || is_in_kernel(binary))
        return is_named;
    struct frame_table *table = binary_frame_table(binary);
    uint64_t address;
    if (!table || !binary_address_of(binary, offset, &address))
        return is_named;
    struct frame_entry entry;
    bool is_described = frame_table_find(table, address, &entry);
    if (!is_described)
        frame_table_find_gap(table, address, &entry.start, &entry.end);
    const struct elf_file *file = binary_file(binary);
    if (is_named && !is_described && file && file->is_64_bit && arch_of(file->machine))
        entry.end = code_find_end(file, function->address,
                                  MIN(entry.end, function->address + function->size));
    if (is_named && function->address >= entry.start && address < entry.end) {
        function->size = MIN(function->size, entry.end - function->address);
        return true;
    }
    *function = (struct binary_function){.offset = offset - (address - entry.start),
                                         .size = entry.end - entry.start,
                                         .address = entry.start,
                                         .name = ""};
    return is_described;
}

bool binary_function_at(struct binary *binary, uint64_t offset, struct binary_function *function)
{
    const struct binary_function *embedded = function_list_find(&binary->content->embedded, offset);
    /* Debug files that the recorder lacked may name what it could not. */
    if ((!embedded || !*embedded->name) && find_bounded(binary, offset, function) &&
        (!embedded || *function->name))
        return true;
    if (embedded)
        *function = *embedded;
    return embedded;
}

bool binary_function_around(struct binary *binary, uint64_t address,
                            struct binary_function *function)
{
    uint64_t offset;
    return binary_file(binary) && elf_file_offset_of(binary_file(binary), address, &offset) &&
           binary_function_at(binary, offset, function);
}

void binary_add_embedded(struct binary *binary, const struct binary_function *function)
{
    function_list_add(&binary->content->embedded, *function, binary->kind == BINARY_JIT);
}
