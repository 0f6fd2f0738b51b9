#include "object/dwarf/debug_info.h"

#include <dwarf.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/containers/arena.h"
#include "base/containers/map.h"
#include "base/text.h"
#include "object/dwarf/dwarf_ahead.h"
#include "object/dwarf/scope_index.h"
#include "object/go/go_table.h"

struct unit {
    Dwarf_Die die;      /* with split DWARF, the skeleton, which has the line table */
    const char *folder; /* NULL until it is opened */
    bool is_listed;
    struct scope_index index;
};

struct debug_info {
    enum debug_extent extent;
    Dwarf *dwarf, *shared_dwarf;
    struct elf_file *shared_file, *unpacked, *unpacked_shared;
    VEC(struct unit) units;
    code_range_vec ranges;  /* owned by units */
    struct map whole_paths; /* by the address of libdw's relative name */
    struct arena arena;
    struct go_table go; /* in place of all the above */
};

static Dwarf *begin_dwarf(const struct debug_info *info, const struct elf_file *file,
                          const struct debug_search *search, struct elf_file **unpacked)
{
    *unpacked = dwarf_ahead_take(search->ahead, file, info->extent == DEBUG_LINES);
    return dwarf_begin_elf((*unpacked ?: file)->elf, DWARF_C_READ, NULL);
}

/* .debug_aranges spares reading each unit's first entry, but clang leaves its units out. */
static void list_units(struct debug_info *info)
{
    SCOPED(map_deinit) struct map by_offset = {0};
    struct unit unit = {0};
    for (Dwarf_CU *handle = NULL;
         dwarf_get_units(info->dwarf, handle, &handle, NULL, NULL, &unit.die, NULL) == 0;) {
        if (!unit.die.addr)
            continue;
        map_insert(&by_offset, dwarf_dieoffset(&unit.die))->value = info->units.count;
        vec_push(&info->units, unit);
    }
    Dwarf_Aranges *listed;
    size_t count = 0;
    if (dwarf_getaranges(info->dwarf, &listed, &count) != 0)
        count = 0;
    for (size_t i = 0; i < count; i++) {
        Dwarf_Addr start;
        Dwarf_Word size;
        Dwarf_Off offset;
        dwarf_getarangeinfo(dwarf_onearange(listed, i), &start, &size, &offset);
        const struct map_entry *owner = map_find(&by_offset, offset);
        if (owner && code_ranges_add_one(&info->ranges, start, start + size, owner->value))
            info->units.items[owner->value].is_listed = true;
    }
    for (uint32_t i = 0; i < info->units.count; i++)
        if (!info->units.items[i].is_listed)
            code_ranges_add(&info->ranges, &info->units.items[i].die, i);
    code_ranges_finish(&info->ranges);
}

/* Given no shared file, libdw would open the named one unchecked. False if that could be wrong. */
static bool attach_shared_file(struct debug_info *info, const struct elf_file *file,
                               const struct debug_search *search)
{
    struct cursor link = elf_file_section_bytes(file, elf_file_section(file, ".gnu_debugaltlink"));
    const char *path = cursor_string(&link);
    info->shared_file = debug_file_find_shared(search, file);
    info->shared_dwarf = info->shared_file
                             ? begin_dwarf(info, info->shared_file, search, &info->unpacked_shared)
                             : NULL;
    if (info->shared_dwarf)
        dwarf_setalt(info->dwarf, info->shared_dwarf);
    return info->shared_dwarf || *path != '/' || stat(path, &(struct stat){0}) != 0;
}

struct debug_info *debug_info_create(const struct elf_file *file, const struct debug_search *search,
                                     enum debug_extent extent)
{
    /* A kernel module's DWARF means nothing until it is relocated. */
    if (file->type == ET_REL ||
        (!elf_file_section(file, ".debug_info") && !elf_file_section(file, ".zdebug_info")))
        return NULL;
    struct debug_info *info = xcalloc(1, sizeof *info);
    info->extent = extent;
    info->dwarf = begin_dwarf(info, file, search, &info->unpacked);
    if (!info->dwarf || !attach_shared_file(info, file, search)) {
        debug_info_destroy(info);
        return NULL;
    }
    list_units(info);
    return info;
}

struct debug_info *debug_info_create_for_go(const struct elf_file *file)
{
    struct go_table go = go_table_find(file);
    if (!go.count)
        return NULL;
    struct debug_info *info = xcalloc(1, sizeof *info);
    info->go = go;
    return info;
}

void debug_info_destroy(struct debug_info *info)
{
    if (!info)
        return;
    vec_for_each (unit, &info->units)
        scope_index_deinit(&unit->index);
    vec_deinit(&info->units);
    vec_deinit(&info->ranges);
    map_deinit(&info->whole_paths);
    arena_deinit(&info->arena);
    dwarf_end(info->dwarf);
    dwarf_end(info->shared_dwarf);
    elf_file_destroy(info->unpacked);
    elf_file_destroy(info->unpacked_shared);
    elf_file_destroy(info->shared_file);
    free(info);
}

/* libdw opens a .dwo file without looking, and would wait for ever on a FIFO. */
static bool has_split_file(struct unit *unit)
{
    const char *name =
        die_text(&unit->die, DW_AT_dwo_name) ?: die_text(&unit->die, DW_AT_GNU_dwo_name);
    if (!name)
        return false;
    SCOPED_FREE char *path = xasprintf("%s/%s", *name == '/' ? "" : unit->folder, name);
    struct stat status;
    return stat(path, &status) != 0 || S_ISREG(status.st_mode);
}

static void open_unit(struct unit *unit)
{
    unit->folder = die_text(&unit->die, DW_AT_comp_dir) ?: "";
    Dwarf_Die split = {0};
    if (has_split_file(unit))
        dwarf_cu_info(unit->die.cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
    unit->index.unit = split.addr ? split : unit->die;
}

static const char *whole_path(struct debug_info *info, const struct unit *unit, const char *name)
{
    if (!name || *name == '/' || text_starts_with(name, unit->folder))
        return name ?: "";
    struct map_entry *entry = map_insert(&info->whole_paths, (uintptr_t)name);
    if (!entry->pointer) {
        SCOPED_FREE char *path = xasprintf("%s/%s", unit->folder, name);
        entry->pointer = arena_string(&info->arena, path, strlen(path));
    }
    return entry->pointer;
}

static void set_place(struct debug_info *info, struct unit *unit, uint64_t address,
                      struct source_frame *frame)
{
    Dwarf_Line *row = dwarf_getsrc_die(&unit->die, address);
    int line;
    if (row && dwarf_lineno(row, &line) == 0) {
        frame->file = whole_path(info, unit, dwarf_linesrc(row, NULL, NULL));
        frame->line = line;
        dwarf_linediscriminator(row, &frame->discriminator);
    }
}

static const char *file_of_call(struct debug_info *info, struct unit *unit, uint32_t scope)
{
    Dwarf_Die call = scope_index_die(&unit->index, scope);
    Dwarf_Attribute attribute;
    Dwarf_Files *files;
    if (!dwarf_attr(&call, DW_AT_call_file, &attribute) ||
        dwarf_getsrcfiles(&unit->die, &files, NULL) != 0)
        return "";
    return whole_path(info, unit, dwarf_filesrc(files, attribute_number(&attribute), NULL, NULL));
}

void debug_info_frames_at(struct debug_info *info, uint64_t address, source_frame_vec *frames)
{
    go_frames_at(&info->go, address, frames);
    uint32_t owner = code_ranges_find(&info->ranges, address);
    if (owner == NO_ID)
        return;
    struct unit *unit = &info->units.items[owner];
    if (!unit->folder)
        open_unit(unit);
    bool with_files = info->extent == DEBUG_LINES;
    struct source_frame frame = {.name = "", .linkage_name = "", .file = ""};
    if (with_files)
        set_place(info, unit, address, &frame);
    uint32_t next = scope_index_find(&unit->index, address);
    if (next == NO_ID && *frame.file)
        vec_push(frames, frame);
    while (next != NO_ID) {
        uint32_t at = next;
        const struct hit_scope *scope = scope_index_hit(&unit->index, at);
        frame.name = scope->name;
        frame.linkage_name = scope->linkage_name;
        frame.declaration_line = scope->declaration_line;
        vec_push(frames, frame);
        next = unit->index.scopes.items[at].caller;
        frame.file = with_files && next != NO_ID ? file_of_call(info, unit, at) : "";
        frame.line = scope->call_line;
        frame.discriminator = scope->call_discriminator;
    }
}

const char *debug_info_producer_at(struct debug_info *info, uint64_t address)
{
    uint32_t owner = code_ranges_find(&info->ranges, address);
    if (owner == NO_ID)
        return "";
    struct unit *unit = &info->units.items[owner];
    if (!unit->folder)
        open_unit(unit);
    return die_text(&unit->index.unit, DW_AT_producer) ?: "";
}

void source_frames_join_parts(source_frame_vec *frames)
{
    for (size_t i = 1; i < frames->count; i++) {
        const struct source_frame *caller = &frames->items[i];
        /* Unlike true recursion, such a call is said to be where the function is declared. */
        if (caller->line && caller->line == caller->declaration_line &&
            text_equals(caller->linkage_name, caller[-1].linkage_name))
            vec_splice(frames, i--, 1, 0);
    }
}
