#include "object/dwarf/frame_table.h"

#include <dwarf.h>
#include <elf.h>

#include "base/alloc.h"
#include "object/go/go_table.h"

struct indexed_entry {
    uint64_t start, offset;
};

/* An .eh_frame or a .debug_frame. They differ in how an entry names its common entry. */
struct frame_section {
    struct cursor bytes;
    uint64_t address;
    bool is_debug_frame, is_64_bit, is_loaded;
    VEC(struct indexed_entry) index; /* only where the linker left no search table */
};

struct frame_table {
    const struct elf_file *file;
    debug_file_getter *get_debug_file;
    void *context;
    struct frame_section eh_frame, debug_frame;
    /* From .eh_frame_hdr: sorted pairs of a function and its entry, relative to `search_base`. */
    struct cursor search_table;
    uint64_t search_base;
    struct go_table go;
    bool has_sought_go;
};

struct common_entry {
    uint8_t pointer_encoding;
    bool has_augmentation_data;
};

struct frame_table *frame_table_create(const struct elf_file *file,
                                       debug_file_getter *get_debug_file, void *context)
{
    struct frame_table *table = xmalloc(sizeof *table);
    *table =
        (struct frame_table){.file = file, .get_debug_file = get_debug_file, .context = context};
    return table;
}

void frame_table_destroy(struct frame_table *table)
{
    if (!table)
        return;
    vec_deinit(&table->eh_frame.index);
    vec_deinit(&table->debug_frame.index);
    free(table);
}

static uint64_t read_number(struct cursor *cursor, uint8_t encoding, bool is_64_bit)
{
    switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
        return is_64_bit ? cursor_u64(cursor) : cursor_u32(cursor);
    case DW_EH_PE_uleb128:
        return cursor_uleb128(cursor);
    case DW_EH_PE_sleb128:
        return cursor_sleb128(cursor);
    case DW_EH_PE_udata2:
        return cursor_u16(cursor);
    case DW_EH_PE_sdata2:
        return (int16_t)cursor_u16(cursor);
    case DW_EH_PE_udata4:
        return cursor_u32(cursor);
    case DW_EH_PE_sdata4:
        return (int32_t)cursor_u32(cursor);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_u64(cursor);
    default:
        cursor_fail(cursor);
        return 0;
    }
}

static uint64_t read_pointer(const struct frame_section *section, struct cursor *cursor,
                             uint8_t encoding)
{
    uint64_t place = section->address + (cursor->next - section->bytes.start);
    uint64_t value = read_number(cursor, encoding, section->is_64_bit);
    if ((encoding & 0xf0) == DW_EH_PE_pcrel)
        return place + value;
    if (encoding & 0xf0)
        cursor_fail(cursor);
    return value;
}

/* The entry at `offset`, past its id. `common` gets its common entry's offset, or its own. */
static struct cursor open_entry(const struct frame_section *section, uint64_t offset,
                                uint64_t *common)
{
    struct cursor rest = section->bytes;
    cursor_seek(&rest, offset);
    uint64_t length = cursor_u32(&rest);
    bool is_long = length == UINT32_MAX;
    if (is_long)
        length = cursor_u64(&rest);
    uint64_t id_offset = cursor_offset(&rest);
    struct cursor body = cursor_slice(&rest, length);
    bool has_long_id = is_long && section->is_debug_frame;
    uint64_t id = has_long_id ? cursor_u64(&body) : cursor_u32(&body);
    if (section->is_debug_frame)
        *common = id == (has_long_id ? UINT64_MAX : UINT32_MAX) ? offset : id;
    else
        *common = id ? id_offset - id : offset;
    return body;
}

static bool read_augmentation(const struct frame_section *section, const char *letters,
                              struct cursor data, struct common_entry *common,
                              struct frame_entry *entry)
{
    for (; *letters; letters++) {
        if (*letters == 'R')
            common->pointer_encoding = cursor_u8(&data);
        else if (*letters == 'L')
            cursor_u8(&data);
        else if (*letters == 'P')
            read_number(&data, cursor_u8(&data), section->is_64_bit);
        else if (*letters == 'S')
            entry->is_signal_frame = true;
        else if (*letters != 'B' && *letters != 'G') /* AArch64's second key, and tagged frames */
            break;
    }
    return !data.failed;
}

static bool read_common_entry(const struct frame_section *section, uint64_t offset,
                              struct common_entry *common, struct frame_entry *entry)
{
    uint64_t own_offset;
    struct cursor body = open_entry(section, offset, &own_offset);
    uint8_t version = cursor_u8(&body);
    const char *letters = cursor_string(&body);
    if (version >= 4)
        cursor_skip(&body, 2); /* the sizes of an address and of a segment selector */
    entry->code_alignment = cursor_uleb128(&body);
    entry->data_alignment = cursor_sleb128(&body);
    entry->return_column = version == 1 ? cursor_u8(&body) : cursor_uleb128(&body);
    entry->is_signal_frame = *letters == 'S';
    *common = (struct common_entry){.pointer_encoding = DW_EH_PE_absptr,
                                    .has_augmentation_data = *letters == 'z'};
    if (common->has_augmentation_data) {
        struct cursor data = cursor_slice(&body, cursor_uleb128(&body));
        if (!read_augmentation(section, letters + 1, data, common, entry))
            return false;
    } else if (*letters && !entry->is_signal_frame) {
        return false;
    }
    entry->initial_instructions = body;
    return !body.failed && own_offset == offset;
}

static bool read_entry(const struct frame_section *section, uint64_t offset,
                       struct frame_entry *entry)
{
    uint64_t common_offset;
    struct cursor body = open_entry(section, offset, &common_offset);
    struct common_entry common;
    if (common_offset == offset || !read_common_entry(section, common_offset, &common, entry))
        return false;
    entry->start = read_pointer(section, &body, common.pointer_encoding);
    entry->end = entry->start + read_number(&body, common.pointer_encoding, section->is_64_bit);
    if (common.has_augmentation_data)
        cursor_skip(&body, cursor_uleb128(&body));
    entry->instructions = body;
    return !body.failed && entry->start < entry->end;
}

static void index_section(struct frame_section *section, const struct elf_file *file,
                          const char *name)
{
    const struct elf_section *header = elf_file_section(file, name);
    if (!header)
        return;
    section->bytes = elf_file_section_bytes(file, header);
    section->address = header->address;
    for (struct cursor rest = section->bytes; cursor_left(&rest);) {
        struct frame_entry entry;
        /* An entry at address 0 is that of a function which the linker dropped. */
        if (read_entry(section, cursor_offset(&rest), &entry) && entry.start)
            vec_push(&section->index,
                     (struct indexed_entry){.start = entry.start, .offset = cursor_offset(&rest)});
        uint32_t length = cursor_u32(&rest);
        cursor_skip(&rest, length == UINT32_MAX ? cursor_u64(&rest) : length);
    }
    vec_sort(&section->index, compare_u64);
}

static bool load_search_table(struct frame_table *table, uint64_t address)
{
    struct frame_section header = {.bytes = elf_file_bytes_at(table->file, address),
                                   .address = address,
                                   .is_64_bit = table->file->is_64_bit};
    struct cursor cursor = header.bytes;
    const uint8_t *formats = cursor_bytes(&cursor, 4);
    if (!formats || formats[0] != 1 || formats[3] != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return false;
    uint64_t entries = read_pointer(&header, &cursor, formats[1]);
    uint64_t count = read_pointer(&header, &cursor, formats[2]);
    if (!count || count > cursor_left(&cursor) / 8)
        return false;
    table->search_table = cursor_slice(&cursor, count * 8);
    table->search_base = address;
    table->eh_frame.address = entries;
    table->eh_frame.bytes = elf_file_bytes_at(table->file, entries);
    return true;
}

static void load_eh_frame(struct frame_table *table)
{
    table->eh_frame =
        (struct frame_section){.is_64_bit = table->file->is_64_bit, .is_loaded = true};
    vec_for_each (segment, &table->file->segments)
        if (segment->type == PT_GNU_EH_FRAME && load_search_table(table, segment->address))
            return;
    index_section(&table->eh_frame, table->file, ".eh_frame");
}

static void load_debug_frame(struct frame_table *table)
{
    const struct elf_file *file = table->file;
    table->debug_frame = (struct frame_section){
        .is_debug_frame = true, .is_64_bit = file->is_64_bit, .is_loaded = true};
    if (!elf_file_section(file, ".debug_frame") && table->get_debug_file)
        file = table->get_debug_file(table->context);
    if (file)
        index_section(&table->debug_frame, file, ".debug_frame");
}

static inline uint64_t search_table_word(const struct frame_table *table, size_t index)
{
    uint32_t word;
    memcpy(&word, table->search_table.next + index * sizeof word, sizeof word);
    return table->search_base +
           (int32_t)(table->search_table.swap ? __builtin_bswap32(word) : word);
}

/* The table must not be empty. As vec_index_after, it has no branch that cannot be predicted. */
static size_t search_table_index_after(const struct frame_table *table, uint64_t address)
{
    size_t low = 0;
    for (size_t left = cursor_left(&table->search_table) / 8; left > 1; left -= left / 2)
        low += left / 2 & -(size_t)(search_table_word(table, 2 * (low + left / 2)) <= address);
    return low + (search_table_word(table, 2 * low) <= address);
}

/* The last entry that starts by `address`, if any. Lowers `*next` to the start of the one after. */
static bool find_before(const struct frame_table *table, const struct frame_section *section,
                        uint64_t address, struct frame_entry *entry, uint64_t *next)
{
    size_t searchable = section->is_debug_frame ? 0 : cursor_left(&table->search_table) / 8;
    if (searchable) {
        size_t after = search_table_index_after(table, address);
        if (after < searchable)
            *next = MIN(*next, search_table_word(table, 2 * after));
        return after &&
               read_entry(section, search_table_word(table, 2 * after - 1) - section->address,
                          entry) &&
               entry->start <= address;
    }
    size_t after = vec_index_after(&section->index, start, address);
    if (after < section->index.count)
        *next = MIN(*next, section->index.items[after].start);
    return after && read_entry(section, section->index.items[after - 1].offset, entry);
}

bool frame_table_find(struct frame_table *table, uint64_t address, struct frame_entry *entry)
{
    uint64_t next = UINT64_MAX;
    if (!table->eh_frame.is_loaded)
        load_eh_frame(table);
    if (find_before(table, &table->eh_frame, address, entry, &next) && address < entry->end)
        return true;
    if (!table->debug_frame.is_loaded)
        load_debug_frame(table);
    return find_before(table, &table->debug_frame, address, entry, &next) && address < entry->end;
}

const struct go_table *frame_table_go(struct frame_table *table)
{
    if (!table->has_sought_go)
        table->go = go_table_find(table->file);
    table->has_sought_go = true;
    return &table->go;
}

void frame_table_find_gap(const struct frame_table *table, uint64_t address, uint64_t *start,
                          uint64_t *end)
{
    *start = 0;
    *end = UINT64_MAX;
    vec_for_each (section, &table->file->sections) {
        if (section->flags & SHF_EXECINSTR && address - section->address < section->size) {
            *start = section->address;
            *end = section->address + section->size;
        }
    }
    const struct frame_section *sections[] = {&table->eh_frame, &table->debug_frame};
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        struct frame_entry before;
        if (find_before(table, sections[i], address, &before, end))
            *start = MAX(*start, before.end);
    }
}
