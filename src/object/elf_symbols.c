#include "object/elf_symbols.h"

#include <elf.h>

#include "base/alloc.h"
#include "base/containers/map.h"
#include "base/text.h"

/* A .symtab or .dynsym with its strings. */
struct symbol_section {
    const struct elf_file *file;
    struct cursor entries, names;
    size_t count;
};

struct raw_symbol {
    struct symbol symbol;
    uint8_t type, visibility;
    uint16_t section;
    bool has_name;
};

static size_t entry_size(const struct elf_file *file)
{
    return file->is_64_bit ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

static struct symbol_section find_section(const struct elf_file *file, uint32_t type)
{
    struct symbol_section found = {.file = file};
    vec_for_each (section, &file->sections) {
        if (section->type != type || section->link >= file->sections.count)
            continue;
        found.entries = elf_file_section_bytes(file, section);
        found.names = elf_file_section_bytes(file, &file->sections.items[section->link]);
        if (cursor_left(&found.names) && found.names.end[-1] == '\0')
            found.count = cursor_left(&found.entries) / entry_size(file);
        break;
    }
    return found;
}

static struct raw_symbol read_symbol(const struct symbol_section *section, size_t index)
{
    struct cursor entry = section->entries;
    cursor_skip(&entry, index * entry_size(section->file));
    struct raw_symbol raw = {0};
    uint32_t name = cursor_u32(&entry);
    if (!section->file->is_64_bit) {
        raw.symbol.start = cursor_u32(&entry);
        raw.symbol.size = cursor_u32(&entry);
    }
    uint8_t info = cursor_u8(&entry);
    raw.visibility = ELF64_ST_VISIBILITY(cursor_u8(&entry));
    raw.section = cursor_u16(&entry);
    if (section->file->is_64_bit) {
        raw.symbol.start = cursor_u64(&entry);
        raw.symbol.size = cursor_u64(&entry);
    }
    raw.type = ELF64_ST_TYPE(info);
    raw.symbol.binding = ELF64_ST_BIND(info);
    raw.symbol.is_code = raw.type == STT_FUNC || raw.type == STT_GNU_IFUNC;
    raw.has_name = name && name < cursor_left(&section->names);
    raw.symbol.name = raw.has_name ? (char *)section->names.start + name : "";
    /* The lowest bit marks Thumb code. */
    if (section->file->machine == EM_ARM && raw.type == STT_FUNC)
        raw.symbol.start &= ~UINT64_C(1);
    return raw;
}

bool elf_find_symbol(const struct elf_file *file, const char *name, struct symbol *found)
{
    static const uint32_t types[] = {SHT_DYNSYM, SHT_SYMTAB};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        struct symbol_section section = find_section(file, types[i]);
        for (size_t index = 0; index < section.count; index++) {
            struct raw_symbol raw = read_symbol(&section, index);
            if (raw.section != SHN_UNDEF && text_equals(raw.symbol.name, name)) {
                *found = raw.symbol;
                return true;
            }
        }
    }
    return false;
}

/* ARM and RISC-V mark runs of code and data with $a, $d, $t and $x. */
static bool is_mapping_symbol(const char *name)
{
    return name[0] == '$' && name[1] && strchr("adtx", name[1]) && (!name[2] || name[2] == '.');
}

static bool names_a_place(const struct raw_symbol *raw, const struct elf_section *home)
{
    if (!(home->flags & SHF_ALLOC) || !raw->has_name)
        return false;
    /* Most names are never needed, and each would be a miss in the cache. */
    if (!raw->symbol.size && (!*raw->symbol.name || is_mapping_symbol(raw->symbol.name)))
        return false;
    if (raw->type != STT_NOTYPE)
        return raw->symbol.is_code || raw->type == STT_OBJECT;
    return raw->visibility != STV_HIDDEN && raw->visibility != STV_INTERNAL &&
           (strstr(home->name, "text") || strstr(home->name, "data"));
}

/* Where the kernel puts each section of a module's lasting code, from the module's start. */
static void lay_out_module(const struct elf_file *file, struct map *starts)
{
    uint64_t next = 0;
    vec_for_each (section, &file->sections) {
        if (!(section->flags & SHF_EXECINSTR) || text_starts_with(section->name, ".init"))
            continue;
        /* A JIT compiler states where it has put its objects. */
        next = file->segments.count ? section->address : ROUND_UP(next, section->alignment ?: 1);
        map_insert(starts, section - file->sections.items)->value = next;
        next += section->size;
    }
}

/* A file symbol leads the local symbols of its source file. It has no folder, so repeats get
 * numbers. */
static uint32_t add_unit(struct symbol_table *table, struct map *repeats, const char *path)
{
    const char *name = text_base_name(path);
    if (!*name || text_equals(name, "<artificial>") || text_equals(name, "ld-temp.o"))
        return 0;
    size_t number = ++map_insert(repeats, hash_bytes(name, strlen(name)))->value;
    if (number > 1) {
        SCOPED_FREE char *numbered = xasprintf("%s #%zu", name, number);
        name = arena_string(&table->names, numbered, strlen(numbered));
    }
    vec_push(&table->units, name);
    return table->units.count;
}

static void add_section(const struct elf_file *file, uint32_t type, struct symbol_table *table)
{
    SCOPED(map_deinit) struct map module_starts = {0};
    if (file->type == ET_REL)
        lay_out_module(file, &module_starts);
    struct symbol_section section = find_section(file, type);
    SCOPED(map_deinit) struct map repeats = {0};
    uint32_t unit = 0;
    for (size_t index = 0; index < section.count; index++) {
        struct raw_symbol raw = read_symbol(&section, index);
        if (raw.type == STT_FILE)
            unit = add_unit(table, &repeats, raw.symbol.name);
        if (raw.symbol.binding == STB_LOCAL && raw.visibility == STV_DEFAULT)
            raw.symbol.unit = unit;
        if (raw.section >= MIN(file->sections.count, SHN_LORESERVE))
            continue;
        const struct elf_section *home = &file->sections.items[raw.section];
        const struct map_entry *placed = map_find(&module_starts, raw.section);
        if (!names_a_place(&raw, home) || (file->type == ET_REL && !placed))
            continue;
        raw.symbol.start += placed ? placed->value : 0;
        raw.symbol.is_code = home->flags & SHF_EXECINSTR;
        vec_push(&table->symbols, raw.symbol);
    }
}

void elf_add_symbols(const struct elf_file *file, struct symbol_table *table)
{
    add_section(file, SHT_SYMTAB, table);
    /* As in perf, the dynamic symbols compete with the winners of the first table. */
    symbol_table_finish(table);
    add_section(file, SHT_DYNSYM, table);
}

/* An indirect function's slot has no symbol, only the address of the function's resolver. */
static void name_resolvers(const struct symbol_section *dynamic, struct map *names)
{
    for (size_t index = 0; index < dynamic->count; index++) {
        struct raw_symbol raw = read_symbol(dynamic, index);
        if (raw.type != STT_GNU_IFUNC)
            continue;
        struct map_entry *entry = map_insert(names, raw.symbol.start);
        const char *best = entry->pointer ?: "";
        if (!*best || *best == '_' || (raw.symbol.binding == STB_GLOBAL && *raw.symbol.name != '_'))
            entry->pointer = (void *)raw.symbol.name;
    }
}

static const char *name_of_resolver(const struct symbol_section *dynamic, struct map *names,
                                    uint64_t address)
{
    if (!names->count)
        name_resolvers(dynamic, names);
    return map_insert(names, address)->pointer ?: "";
}

static void add_stub(struct symbol_table *table, const struct plt_stub *stub, const char *target)
{
    SCOPED_FREE char *name = xasprintf("%s@plt", target);
    vec_push(&table->symbols,
             (struct symbol){.start = stub->address,
                             .size = stub->size,
                             .name = arena_string(&table->names, name, strlen(name)),
                             .binding = STB_GLOBAL,
                             .is_code = true});
}

void elf_add_plt_symbols(const struct elf_file *file, plt_finder *find, struct symbol_table *table)
{
    SCOPED(vec_deinit) plt_stub_vec stubs = {0};
    SCOPED(map_deinit) struct map stubs_by_slot = {0};
    if (file->is_64_bit)
        find(file, &stubs);
    vec_for_each (stub, &stubs)
        map_insert(&stubs_by_slot, stub->slot)->pointer = stub;
    struct symbol_section dynamic = find_section(file, SHT_DYNSYM);
    SCOPED(map_deinit) struct map resolvers = {0};
    /* Backwards, as linkers put these after the relative relocations, which can be a million. */
    for (size_t at = file->sections.count; at-- && stubs_by_slot.count;) {
        const struct elf_section *section = &file->sections.items[at];
        if (section->type != SHT_RELA || !(section->flags & SHF_ALLOC))
            continue;
        struct cursor entries = elf_file_section_bytes(file, section);
        for (size_t left = cursor_left(&entries) / sizeof(Elf64_Rela);
             left-- && stubs_by_slot.count;) {
            struct cursor entry = entries;
            cursor_skip(&entry, left * sizeof(Elf64_Rela));
            const struct plt_stub *stub = map_find_pointer(&stubs_by_slot, cursor_u64(&entry));
            if (!stub)
                continue;
            uint64_t index = ELF64_R_SYM(cursor_u64(&entry));
            add_stub(table, stub,
                     index && index < dynamic.count
                         ? read_symbol(&dynamic, index).symbol.name
                         : name_of_resolver(&dynamic, &resolvers, cursor_u64(&entry)));
            map_remove(&stubs_by_slot, stub->slot);
        }
    }
}

struct elf_file *elf_open_mini_debug_info(const struct elf_file *file)
{
    const struct elf_section *section = elf_file_section(file, ".gnu_debugdata");
    struct elf_file *inner = NULL;
    if (section)
        error_destroy(
            packed_elf_open_memory(elf_file_section_bytes(file, section), file->name, &inner));
    return inner;
}
