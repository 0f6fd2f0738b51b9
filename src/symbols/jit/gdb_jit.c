#include "symbols/jit/gdb_jit.h"

#include <elf.h>

#include "base/text.h"
#include "model/names/jit.h"
#include "object/elf_symbols.h"

enum { MOST_OBJECTS = 1 << 16, LARGEST_OBJECT = 64 << 20, MOST_BYTES = 256 << 20 };
enum { MOST_SECTIONS = 4096 };

/* As in a 64-bit process. */
struct entry {
    uint64_t next, previous, image, size;
};

struct gdb_jit_object {
    uint64_t key, since, size;
    struct elf_file *file;
    struct frame_table *frames;
    struct symbol_table symbols;
};

/* An executable section of an object. */
struct gdb_jit_text {
    uint64_t start, end;
    struct gdb_jit_object *object;
};

typedef VEC(struct entry) entry_vec;

static void destroy_object(struct gdb_jit *jit, struct gdb_jit_object *object)
{
    jit->bytes -= object->size;
    symbol_table_deinit(&object->symbols);
    frame_table_destroy(object->frames);
    elf_file_destroy(object->file);
    free(object);
}

void gdb_jit_free_retired(struct gdb_jit *jit)
{
    vec_for_each (object, &jit->retired)
        destroy_object(jit, *object);
    jit->retired.count = 0;
}

void gdb_jit_deinit(struct gdb_jit *jit)
{
    vec_append(&jit->retired, jit->objects.items, jit->objects.count);
    gdb_jit_free_retired(jit);
    vec_deinit(&jit->lists);
    vec_deinit(&jit->objects);
    vec_deinit(&jit->retired);
    vec_deinit(&jit->texts);
}

static bool is_text(const struct elf_section *section)
{
    return section->flags & SHF_EXECINSTR && section->address &&
           section->address + section->size > section->address;
}

/* LLVM tells where each section went, but only the sections that are there have been relocated. */
static void load_sections(struct elf_file *file, const struct target_memory *memory)
{
    size_t room = file->size;
    vec_for_each (section, &file->sections) {
        if ((!is_text(section) && !text_equals(section->name, ".eh_frame")) || section->size > room)
            continue;
        room -= section->size;
        SCOPED_FREE void *bytes = xmalloc(section->size + 1);
        if (memory_read(memory, bytes, section->size, section->address))
            elf_file_load_section(file, section, bytes);
    }
}

/* No JIT compiler packs its sections, and unpacking them would escape the bound on bytes. */
static bool is_plain(const struct elf_file *file)
{
    vec_for_each (section, &file->sections)
        if (section->flags & SHF_COMPRESSED)
            return false;
    return file->sections.count <= MOST_SECTIONS;
}

static uint64_t key_of(const struct entry *entry)
{
    return hash_pair(entry->image, entry->size);
}

/* An object that cannot be used has no file, and is not tried again. */
static void add_object(struct gdb_jit *jit, const struct target_memory *memory,
                       const struct entry *entry)
{
    struct gdb_jit_object *object = xmalloc(sizeof *object);
    *object = (struct gdb_jit_object){.key = key_of(entry), .since = jit->last_retirement};
    vec_push(&jit->objects, object);
    if (entry->size > LARGEST_OBJECT || jit->bytes + entry->size > MOST_BYTES)
        return;
    jit->bytes += object->size = entry->size;
    SCOPED_FREE void *image = xmalloc(entry->size + 1);
    struct elf_file *file = NULL;
    if (!memory_read(memory, image, entry->size, entry->image) ||
        !succeeds(elf_file_open_memory(image, entry->size, "JIT code", &file)) || !is_plain(file)) {
        elf_file_destroy(file);
        return;
    }
    object->file = file;
    load_sections(object->file, memory);
    object->frames = frame_table_create(object->file, NULL, NULL);
    elf_add_symbols(object->file, &object->symbols);
    symbol_table_finish(&object->symbols);
}

/* False if a list could not be read to its end, as when it was just being changed. */
static bool read_entries(const struct gdb_jit *jit, const struct target_memory *memory,
                         entry_vec *entries)
{
    vec_for_each (list, &jit->lists) {
        struct entry entry = {.next = list->descriptor[2]};
        while (entry.next && entries->count < MOST_OBJECTS) {
            if (!memory_read(memory, &entry, sizeof entry, entry.next))
                return false;
            vec_push(entries, entry);
        }
    }
    return true;
}

static bool has_changed(struct gdb_jit *jit, const struct target_memory *memory)
{
    bool is_new = false;
    vec_for_each (list, &jit->lists) {
        struct gdb_jit_list now = *list;
        if (!memory_read(memory, now.descriptor, sizeof now.descriptor, now.address))
            continue;
        is_new |= memcmp(&now, list, sizeof now) != 0;
        *list = now;
    }
    return is_new;
}

static void index_texts(struct gdb_jit *jit)
{
    jit->texts.count = 0;
    vec_for_each (object, &jit->objects)
        for (size_t i = 0; (*object)->file && i < (*object)->file->sections.count; i++) {
            const struct elf_section *section = &(*object)->file->sections.items[i];
            if (is_text(section))
                vec_push(&jit->texts, (struct gdb_jit_text){.start = section->address,
                                                            .end = section->address + section->size,
                                                            .object = *object});
        }
    vec_sort(&jit->texts, compare_u64);
}

void gdb_jit_update(struct gdb_jit *jit, const struct target_memory *memory, uint64_t time,
                    jit_code_sink *sink, void *context)
{
    enum { UNSEEN = 1, KNOWN };
    SCOPED(vec_deinit) entry_vec entries = {0};
    if (!has_changed(jit, memory) || !read_entries(jit, memory, &entries))
        return;
    SCOPED(map_deinit) struct map listed = {0};
    vec_for_each (entry, &entries)
        map_insert(&listed, key_of(entry))->value = UNSEEN;
    vec_for_each (text, &jit->texts)
        if (!map_find(&listed, text->object->key))
            sink(context, &(struct jit_code){.start = text->start,
                                             .size = text->end - text->start,
                                             .since = time,
                                             .name = ""});
    size_t kept = 0;
    vec_for_each (object, &jit->objects) {
        struct map_entry *state = map_find(&listed, (*object)->key);
        if (state) {
            state->value = KNOWN;
            jit->objects.items[kept++] = *object;
        } else {
            vec_push(&jit->retired, *object);
            jit->last_retirement = time;
        }
    }
    jit->objects.count = kept;
    for (size_t at = entries.count; at--;) {
        struct map_entry *state = map_find(&listed, key_of(&entries.items[at]));
        if (state->value == UNSEEN)
            add_object(jit, memory, &entries.items[at]);
        state->value = KNOWN;
    }
    index_texts(jit);
}

bool gdb_jit_find_code(const struct gdb_jit *jit, uint64_t address, struct loaded_code *code)
{
    size_t after = vec_index_after(&jit->texts, start, address);
    const struct gdb_jit_text *text = after ? &jit->texts.items[after - 1] : NULL;
    if (text && address < text->end) {
        *code = (struct loaded_code){.start = text->start,
                                     .end = text->end,
                                     .file = text->object->file,
                                     .frames = text->object->frames};
        return true;
    }
    if (text)
        code->start = MAX(code->start, text->end);
    if (after < jit->texts.count)
        code->end = MIN(code->end, jit->texts.items[after].start);
    return false;
}

/* A parallel loop has only a number. The first function that was linked with it is its own. */
static const char *owner_of_loop(const struct gdb_jit *jit, uint64_t number)
{
    vec_for_each (object, &jit->objects) {
        const char *owner = NULL;
        bool has_loop = false;
        vec_for_each (symbol, &(*object)->symbols.symbols) {
            uint64_t found = numba_loop_number(symbol->name);
            has_loop |= found == number;
            if (!found && !owner && symbol->is_code && symbol->binding == STB_GLOBAL &&
                text_starts_with(symbol->name, "_ZN"))
                owner = symbol->name;
        }
        if (owner && has_loop)
            return owner;
    }
    return NULL;
}

void gdb_jit_find_function(const struct gdb_jit *jit, uint64_t address, jit_code_sink *sink,
                           void *context)
{
    size_t after = vec_index_after(&jit->texts, start, address);
    const struct gdb_jit_object *object = after ? jit->texts.items[after - 1].object : NULL;
    const struct symbol *symbol = object ? symbol_table_find(&object->symbols, address) : NULL;
    if (!symbol || address >= jit->texts.items[after - 1].end)
        return;
    uint64_t loop = numba_loop_number(symbol->name);
    sink(context,
         &(struct jit_code){.start = symbol->start,
                            .size = symbol->size,
                            .since = object->since,
                            .name = (loop ? owner_of_loop(jit, loop) : NULL) ?: symbol->name});
}
