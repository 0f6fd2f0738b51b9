#include "output/script/script_code.h"

#include "arch/arch.h"
#include "base/escape.h"
#include "output/script/script_fields.h"

/* A mapping moves code by a multiple of the page size, and no page is smaller than this. */
enum { SMALLEST_PAGE = 4096 };

void code_reader_deinit(struct code_reader *reader)
{
    map_for_each (entry, &reader->sources) {
        source_file_deinit(entry->pointer);
        free(entry->pointer);
    }
    map_deinit(&reader->sources);
    map_deinit(&reader->binaries);
    map_deinit(&reader->last_lines);
    if (reader->store)
        binary_store_destroy(reader->store);
}

static const struct elf_file *file_of(struct code_reader *reader, const struct catalog *catalog,
                                      module_id id)
{
    const struct module *module = &catalog->modules.items[id];
    struct map_entry *known = map_insert(&reader->binaries, id);
    if (!reader->store)
        reader->store = binary_store_create(&reader->search);
    if (!known->pointer)
        known->pointer = binary_store_get(
            reader->store,
            &(struct mapping_description){
                .path = catalog_text(catalog, module->path),
                .build_id = build_id_from_hex(catalog_text(catalog, module->build_id)),
                .executable = true});
    return binary_file(known->pointer);
}

/* The frame that ran at the sample's address stands just above any Python frames. */
static const struct frame *sampled_frame(const struct catalog *catalog, const struct sample *sample)
{
    struct stack stack = stack_at(&catalog->stacks, sample->stack);
    frame_id frame = sample->leaf;
    for (size_t at = 0;
         at < stack.depth && catalog_function_of(catalog, frame)->layer == LAYER_PYTHON; at++)
        frame = stack.frames[at];
    bool is_at_ip = (catalog->frames.items[frame].address - sample->ip) % SMALLEST_PAGE == 0;
    return is_at_ip && catalog_function_of(catalog, frame)->layer == LAYER_NATIVE
               ? &catalog->frames.items[frame]
               : NULL;
}

void code_reader_add_instruction(struct code_reader *reader, struct buffer *out,
                                 const struct catalog *catalog, const struct sample *sample,
                                 unsigned fields)
{
    const struct frame *frame = sampled_frame(catalog, sample);
    const struct elf_file *file =
        frame ? file_of(reader, catalog, catalog->functions.items[frame->function].module) : NULL;
    const struct arch *arch = file ? arch_of(file->machine) : NULL;
    struct cursor code = arch ? elf_file_bytes_at(file, frame->address) : (struct cursor){0};
    struct instruction decoded;
    bool is_known = arch && cursor_left(&code) &&
                    arch->decode(code.next, cursor_left(&code), frame->address, &decoded);
    unsigned length = is_known ? decoded.length : 0;
    if (fields & FIELD_INSNLEN)
        buffer_printf(out, " ilen: %u", length);
    for (unsigned i = 0; fields & FIELD_INSN && i < length; i++)
        buffer_printf(out, "%s %02x", i ? "" : " insn:", ((const uint8_t *)code.next)[i]);
}

/* One that was changed after the recording would show the wrong lines, so it has none. */
static const struct source_file *source_of(struct code_reader *reader, const char *path,
                                           string_id id)
{
    struct map_entry *known = map_insert(&reader->sources, id);
    if (known->pointer)
        return known->pointer;
    struct source_file *file = known->pointer = xcalloc(1, sizeof *file);
    uint64_t date = reader->search.recorded_before;
    if (!source_file_read(file, path, NULL, reader->search.symfs) ||
        (date && file->modified_ns > date))
        file->lines.count = 0;
    return file;
}

void code_reader_add_source(struct code_reader *reader, struct buffer *out,
                            const struct catalog *catalog, frame_id frame, int32_t tid)
{
    const struct frame *place = &catalog->frames.items[frame];
    if (!place->file || !place->line)
        return;
    const struct source_file *file =
        source_of(reader, catalog_text(catalog, place->file), place->file);
    struct map_entry *last = map_insert(&reader->last_lines, (uint32_t)tid);
    if (place->line > file->lines.count || last->value == map_key_of(place->file, place->line))
        return;
    last->value = map_key_of(place->file, place->line);
    buffer_printf(out, "|%-8u ", place->line);
    SCOPED_FREE char *line = xstrdup(file->lines.items[place->line - 1]);
    for (char *rest = line; rest;) {
        escape_plain(out, strsep(&rest, "\t"));
        buffer_add_char(out, rest ? '\t' : '\n');
    }
}
