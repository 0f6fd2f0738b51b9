/*
 * Finds the table, and the runtime's `moduledata`, which has the addresses that the table lacks.
 * A C linker may merge both into other sections, so they are known by their content.
 */
#include <elf.h>

#include "object/go/go_table.h"

#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U

/* Words of the table's header, after its first 8 bytes, and of the module's data. */
enum { COUNT, TEXT = 2, NAMES, UNITS, FILES, VALUES, FUNCTIONS, HEADER_WORDS };
enum {
    MODULE_NAMES = 1,
    MODULE_FUNCTIONS = 13,
    MODULE_FUNCTIONS_SIZE,
    MODULE_TEXT = 22,
    MODULE_DATA_1_18 = 38,
    MODULE_DATA_1_20 = 40,
    MODULE_WORDS = 48,
};
enum { MOST_CANDIDATES = 16, LARGEST_PADDING = 64 };

static size_t word_size(const struct elf_file *file)
{
    return file->is_64_bit ? 8 : 4;
}

static uint64_t read_word(const struct elf_file *file, struct cursor *bytes)
{
    return file->is_64_bit ? cursor_u64(bytes) : cursor_u32(bytes);
}

struct relocation {
    uint64_t place, addend;
};

typedef VEC(struct relocation) relocation_vec;

/* Some linkers leave a relocated word 0 in the file. The result is sorted by place. */
static void list_relocations(const struct elf_file *file, relocation_vec *relocations)
{
    vec_for_each (section, &file->sections) {
        if (section->type != SHT_RELA || !(section->flags & SHF_ALLOC))
            continue;
        struct cursor bytes = elf_file_bytes_at(file, section->address);
        bytes = cursor_slice(&bytes, section->size);
        while (cursor_left(&bytes) && relocations->count < file->size / sizeof(Elf32_Rela)) {
            struct relocation relocation = {.place = read_word(file, &bytes)};
            read_word(file, &bytes);
            relocation.addend = read_word(file, &bytes);
            if (relocation.addend)
                vec_push(relocations, relocation);
        }
    }
    vec_sort(relocations, compare_u64);
}

static uint64_t word_at(const struct elf_file *file, const relocation_vec *relocations,
                        uint64_t address)
{
    size_t after = vec_index_after(relocations, place, address);
    if (after && relocations->items[after - 1].place == address)
        return relocations->items[after - 1].addend;
    struct cursor bytes = elf_file_bytes_at(file, address);
    return read_word(file, &bytes);
}

/* It starts with the addresses of the table and of its names. 0 if it is not found. */
static uint64_t find_module(const struct elf_file *file, const relocation_vec *relocations,
                            uint64_t table, uint64_t names)
{
    size_t size = word_size(file);
    vec_for_each (relocation, relocations)
        if (relocation->addend == table &&
            word_at(file, relocations, relocation->place + MODULE_NAMES * size) == names)
            return relocation->place;
    size_t searched = 0;
    vec_for_each (segment, &file->segments) {
        if (segment->type != PT_LOAD || !(segment->flags & PF_W) || searched > file->size)
            continue;
        uint64_t start = ROUND_UP(segment->address, size);
        struct cursor bytes = elf_file_bytes_at(file, start);
        searched += cursor_left(&bytes);
        for (uint64_t previous = 0, word; cursor_left(&bytes); previous = word) {
            word = read_word(file, &bytes);
            if (previous == table && word == names)
                return start + cursor_offset(&bytes) - 2 * size;
        }
    }
    return 0;
}

/* From Go 1.26 the functions' data follows the table, which shows its word wherever that moves. */
static uint64_t function_data_of(const uint64_t *module, bool has_start_lines)
{
    uint64_t end = module[MODULE_FUNCTIONS] + module[MODULE_FUNCTIONS_SIZE];
    for (size_t i = MODULE_DATA_1_20; has_start_lines && i < MODULE_WORDS; i++)
        if (module[i] - end < LARGEST_PADDING)
            return module[i];
    return module[has_start_lines ? MODULE_DATA_1_20 : MODULE_DATA_1_18];
}

static void read_module(const struct elf_file *file, uint64_t address, const uint64_t *header,
                        struct go_table *table)
{
    SCOPED(vec_deinit) relocation_vec relocations = {0};
    list_relocations(file, &relocations);
    uint64_t place = find_module(file, &relocations, address, address + header[NAMES]);
    if (!place)
        return;
    uint64_t module[MODULE_WORDS];
    for (size_t i = 0; i < MODULE_WORDS; i++)
        module[i] = word_at(file, &relocations, place + i * word_size(file));
    table->text = module[MODULE_TEXT];
    table->function_data =
        elf_file_bytes_at(file, function_data_of(module, table->has_start_lines));
}

static bool starts_table(const struct elf_file *file, struct cursor bytes)
{
    uint32_t magic = cursor_u32(&bytes);
    if (magic != MAGIC_1_18 && magic != MAGIC_1_20)
        return false;
    const uint8_t *rest = cursor_bytes(&bytes, 4);
    return rest && !rest[0] && !rest[1] && rest[2] && rest[2] <= 4 && rest[3] == word_size(file);
}

/* The part that starts at a word of the header. It may be cut short. */
static struct cursor part_at(struct cursor bytes, uint64_t start, uint64_t end)
{
    cursor_seek(&bytes, start);
    return cursor_slice(&bytes, MIN(end - start, cursor_left(&bytes)));
}

static struct go_table read_table(const struct elf_file *file, uint64_t address, uint64_t size)
{
    struct cursor bytes = part_at(elf_file_bytes_at(file, address), 0, size);
    if (!starts_table(file, bytes))
        return (struct go_table){0};
    struct go_table table = {.has_start_lines = cursor_u32(&bytes) == MAGIC_1_20};
    cursor_skip(&bytes, 2);
    table.instruction_unit = cursor_u8(&bytes);
    cursor_skip(&bytes, 1);
    uint64_t header[HEADER_WORDS];
    for (size_t i = 0; i < HEADER_WORDS; i++)
        header[i] = read_word(file, &bytes);
    table.names = part_at(bytes, header[NAMES], header[UNITS]);
    table.units = part_at(bytes, header[UNITS], header[FILES]);
    table.files = part_at(bytes, header[FILES], header[VALUES]);
    table.values = part_at(bytes, header[VALUES], header[FUNCTIONS]);
    table.functions = part_at(bytes, header[FUNCTIONS], UINT64_MAX);
    table.text = header[TEXT]; /* 0 from Go 1.26 */
    read_module(file, address, header, &table);
    if (table.text)
        table.count = MIN(header[COUNT], MIN(cursor_left(&table.functions) / 8, INT32_MAX));
    return table;
}

struct go_table go_table_find(const struct elf_file *file)
{
    const struct elf_section *section =
        elf_file_section(file, ".gopclntab") ?: elf_file_section(file, ".data.rel.ro.gopclntab");
    if (section)
        return read_table(file, section->address, section->size);
    section = elf_file_section(file, ".data.rel.ro");
    if (!section || !elf_file_section(file, ".go.buildinfo"))
        return (struct go_table){0};
    struct cursor bytes = part_at(elf_file_bytes_at(file, section->address), 0, section->size);
    for (unsigned tried = 0; cursor_left(&bytes) && tried < MOST_CANDIDATES;
         cursor_skip(&bytes, word_size(file))) {
        if (!starts_table(file, bytes))
            continue;
        struct go_table table =
            read_table(file, section->address + cursor_offset(&bytes), cursor_left(&bytes));
        if (table.count)
            return table;
        tried++;
    }
    return (struct go_table){0};
}
