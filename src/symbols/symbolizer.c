#include "symbols/symbolizer.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "model/names/cython.h"
#include "model/names/installed_path.h"
#include "model/names/namesakes.h"
#include "object/demangle.h"
#include "symbols/jit/jit.h"

struct symbolized_binary {
    module_id module_plus_one;
    bool is_own;
    struct map locations;          /* by offset */
    struct map functions_plus_one; /* by the offset of a symbol */
    struct map first_addresses;    /* by the hash of a symbol's name and unit */
};

void symbolizer_deinit(struct symbolizer *symbolizer)
{
    vec_for_each (binary, &symbolizer->binaries) {
        map_deinit(&binary->locations);
        map_deinit(&binary->functions_plus_one);
        map_deinit(&binary->first_addresses);
    }
    vec_deinit(&symbolizer->binaries);
    map_deinit(&symbolizer->unmapped[0]);
    map_deinit(&symbolizer->unmapped[1]);
    arena_deinit(&symbolizer->locations);
    vec_deinit(&symbolizer->whole_functions);
    vec_deinit(&symbolizer->source_frames);
    buffer_deinit(&symbolizer->text);
    buffer_deinit(&symbolizer->bare_name);
}

static struct symbolized_binary *state_of(struct symbolizer *symbolizer,
                                          const struct binary *binary)
{
    vec_extend_to(&symbolizer->binaries, (size_t)binary->index + 1);
    return &symbolizer->binaries.items[binary->index];
}

static module_id symbolizer_module(struct symbolizer *symbolizer, const struct binary *binary)
{
    struct symbolized_binary *state = state_of(symbolizer, binary);
    if (!state->module_plus_one) {
        struct string_table *strings = &symbolizer->catalog->strings;
        struct module module = {.path = string_intern(strings, binary->path),
                                .jit_runtime = jit_runtime_of(binary)};
        module.name = string_intern(strings, binary->name);
        module.build_id = string_intern(strings, build_id_text(&binary->build_id).hex);
        state->module_plus_one = catalog_add_module(symbolizer->catalog, module) + 1;
        state->is_own = binary->kind == BINARY_FILE && !binary_is_installed(binary->path);
    }
    return state->module_plus_one - 1;
}

struct binary *binary_of_module(struct binary_store *store, const struct catalog *catalog,
                                module_id id)
{
    const struct module *module = &catalog->modules.items[id];
    return binary_store_get(
        store, &(struct mapping_description){
                   .path = catalog_text(catalog, module->path),
                   .build_id = build_id_from_hex(catalog_text(catalog, module->build_id)),
                   .executable = true});
}

static struct function function_in(struct symbolizer *symbolizer, const struct binary *binary)
{
    bool in_kernel = binary->kind == BINARY_KERNEL || binary->kind == BINARY_KERNEL_MODULE;
    return (struct function){.module = symbolizer_module(symbolizer, binary),
                             .layer = in_kernel ? LAYER_KERNEL : LAYER_NATIVE};
}

static string_id readable_name(struct symbolizer *symbolizer, const char *name)
{
    if (!symbolizer->raw_names) {
        symbolizer->bare_name.size = 0;
        buffer_add(&symbolizer->bare_name, name, length_without_clone_suffix(name));
        name = buffer_string(&symbolizer->bare_name);
    }
    if (symbolizer->keeps_mangling)
        return string_intern(&symbolizer->catalog->strings, name);
    symbolizer->text.size = 0;
    demangle(&symbolizer->text, name);
    return string_intern(&symbolizer->catalog->strings, buffer_string(&symbolizer->text));
}

/* Sets the name, and what a linker name holds to tell overloads and Rust's instances apart. */
static void name_function(struct symbolizer *symbolizer, struct function *function,
                          const char *name)
{
    struct string_table *strings = &symbolizer->catalog->strings;
    function->name = readable_name(symbolizer, name);
    if (symbolizer->raw_names || symbolizer->keeps_mangling || !is_mangled(name))
        return;
    const char *hash = rust_hash_in(buffer_string(&symbolizer->bare_name));
    SCOPED_FREE char *bare = xstrndup(name, strcspn(name, "@."));
    if (hash && !function->inlined) {
        function->identity = hash_bytes(hash, 1 + RUST_HASH_DIGITS);
        function->instance = string_intern_bytes(strings, hash, 1 + RUST_HASH_DIGITS / 2);
    } else if (!hash && demangle_with_parameters(&symbolizer->text, bare)) {
        function->parameters =
            string_intern(strings, parameters_in(buffer_string(&symbolizer->text)));
    }
}

/*
 * Two symbols of one name that are no clones are two functions. Where no source file tells them
 * apart, as in the kernel, their addresses do. Link-time optimisation numbers such functions.
 */
static void tell_from_namesakes(struct symbolizer *symbolizer, const struct binary *binary,
                                const struct binary_function *found, struct function *function)
{
    struct string_table *strings = &symbolizer->catalog->strings;
    function->unit = string_intern(strings, found->unit);
    const char *numbered = strstr(found->name, ".lto_priv.");
    unsigned long number = numbered ? strtoul(numbered + strlen(".lto_priv."), NULL, 10) : 0;
    if (number)
        function->unit = string_intern_printf(strings, "#%lu", number + 1);
    if (found->name[strcspn(found->name, ".@")] || function->instance)
        return;
    struct map_entry *first =
        map_insert(&state_of(symbolizer, binary)->first_addresses,
                   hash_pair(hash_bytes(found->name, strlen(found->name)), function->unit));
    first->value = first->value ?: found->address;
    if (first->value == found->address)
        return;
    function->identity = found->address;
    function->instance = string_intern_printf(strings, "%#" PRIx64, found->address);
}

static string_id name_by_number(struct symbolizer *symbolizer, uint64_t number)
{
    return string_intern_printf(&symbolizer->catalog->strings, "%#.16" PRIx64, number);
}

static string_id name_by_place(struct symbolizer *symbolizer, const struct binary *binary,
                               uint64_t address)
{
    return string_intern_printf(&symbolizer->catalog->strings, "%s+0x%" PRIx64, binary->name,
                                address);
}

static function_id add_unknown(struct symbolizer *symbolizer, const struct mapping *mapping,
                               uint64_t offset, uint64_t address)
{
    const struct binary *binary = mapping->binary;
    struct function function = function_in(symbolizer, binary);
    function.unresolved = true;
    if (binary->kind == BINARY_KERNEL_MODULE)
        offset = address = offset - mapping->start + mapping->file_offset;
    if (symbolizer->raw_names || binary->kind == BINARY_KERNEL || binary->kind == BINARY_OTHER)
        function.name = name_by_number(symbolizer, offset);
    else if (binary->kind == BINARY_JIT)
        function.name = string_intern(&symbolizer->catalog->strings, UNNAMED_JIT_CODE);
    else
        function.name = name_by_place(symbolizer, binary, address);
    return catalog_add_function(symbolizer->catalog, function);
}

/* The body of a generator has only a number, and that of a function does not show where it starts.
 */
static void find_cython_wrapper(struct symbolizer *symbolizer, struct binary *binary,
                                struct function *function)
{
    const char *body = catalog_text(symbolizer->catalog, function->name);
    enum cython_part part = symbolizer->raw_names ? CYTHON_NONE : cython_part_of(body);
    if (part != CYTHON_BODY && part != CYTHON_GENERATOR)
        return;
    vec_for_each (symbol, &binary_symbols(binary)->symbols) {
        string_id name =
            strstr(symbol->name, "__pyx_pw_") ? readable_name(symbolizer, symbol->name) : 0;
        if (name && cython_wraps(catalog_text(symbolizer->catalog, name), body))
            function->cython_symbol = name;
    }
}

static function_id add_known(struct symbolizer *symbolizer, struct binary *binary,
                             const struct binary_function *found)
{
    struct map_entry *known =
        map_insert(&state_of(symbolizer, binary)->functions_plus_one, found->offset);
    /* A JIT compiler reuses its memory. */
    if (known->value && binary->kind != BINARY_JIT)
        return known->value - 1;
    struct function function = function_in(symbolizer, binary);
    function.unresolved = !*found->name;
    function.identity = symbolizer->raw_names ? found->offset : 0;
    if (function.unresolved)
        function.name = name_by_place(symbolizer, binary, found->address);
    else if (binary->kind == BINARY_JIT && (symbolizer->raw_names || !is_mangled(found->name)))
        function.name = string_intern(&symbolizer->catalog->strings, found->name);
    else
        name_function(symbolizer, &function, found->name);
    /* perf inject makes a file of each method in a jitdump. */
    if (!symbolizer->raw_names && !symbolizer->keeps_mangling &&
        (binary->kind == BINARY_JIT || text_starts_with(binary->name, "jitted-")))
        jit_name_function(symbolizer->catalog, &function, found->name);
    if (!function.unresolved && binary->kind != BINARY_JIT && !symbolizer->raw_names)
        tell_from_namesakes(symbolizer, binary, found, &function);
    find_cython_wrapper(symbolizer, binary, &function);
    function_id id = catalog_add_function(symbolizer->catalog, function);
    /* Of the parts that merge, the largest stands for the function. */
    struct function *added = &symbolizer->catalog->functions.items[id];
    if (found->size > added->size) {
        added->start = found->address;
        added->size = found->size;
    }
    known->value = (uint64_t)id + 1;
    return id;
}

/* An inlined function without parameters in its name is told from others by where it is declared.
 */
static function_id add_inlined(struct symbolizer *symbolizer, function_id host,
                               const struct source_frame *source)
{
    const struct function *outer = &symbolizer->catalog->functions.items[host];
    struct function function = {.module = outer->module,
                                .layer = outer->layer,
                                .inlined = true,
                                .start = outer->start,
                                .size = outer->size};
    name_function(symbolizer, &function, source->linkage_name);
    if (symbolizer->raw_names)
        function.identity = outer->identity;
    else if (!function.parameters)
        function.identity = function.first_line = source->declaration_line;
    return catalog_add_function(symbolizer->catalog, function);
}

static frame_id add_frame(struct symbolizer *symbolizer, function_id function, uint64_t address,
                          const struct source_frame *source)
{
    struct frame frame = {.function = function,
                          .address = symbolizer->drops_addresses ? 0 : address};
    if (source && (symbolizer->source_lines || (symbolizer->own_source_lines && *source->file))) {
        frame.file = string_intern(&symbolizer->catalog->strings, source->file);
        frame.line = source->line;
    }
    return catalog_add_frame(symbolizer->catalog, frame);
}

static void note_source(struct symbolizer *symbolizer, function_id id,
                        const struct source_frame *source)
{
    struct function *function = &symbolizer->catalog->functions.items[id];
    if (!function->file) {
        function->file = string_intern(&symbolizer->catalog->strings, source->file);
        function->first_line = source->declaration_line;
    }
}

static struct location *new_location(struct symbolizer *symbolizer, size_t count)
{
    struct location *location =
        arena_alloc(&symbolizer->locations, sizeof *location + count * sizeof(frame_id));
    location->count = count;
    return location;
}

static struct location *plain_location(struct symbolizer *symbolizer, function_id function,
                                       uint64_t address, const struct source_frame *source)
{
    struct location *location = new_location(symbolizer, 1);
    location->real = location->frames[0] = add_frame(symbolizer, function, address, source);
    return location;
}

static struct location *location_with_inlines(struct symbolizer *symbolizer, function_id host,
                                              bool host_is_mangled, uint64_t address)
{
    const source_frame_vec *sources = &symbolizer->source_frames;
    struct location *location = new_location(symbolizer, sources->count);
    location->real = add_frame(symbolizer, host, address, vec_last(sources));
    location->count = 0;
    vec_for_each (source, sources) {
        function_id function = host;
        /* DWARF has no linkage name for a local C++ function, whose symbol says more. */
        bool is_host =
            source == vec_last(sources) && host_is_mangled && !is_mangled(source->linkage_name);
        if (symbolizer->raw_names && *source->linkage_name && !is_host) {
            /* perf tells the real function from inlined ones by name alone. */
            string_id name = readable_name(symbolizer, source->linkage_name);
            if (name != symbolizer->catalog->functions.items[host].name)
                function = add_inlined(symbolizer, host, source);
        } else if (source != vec_last(sources)) {
            if (!*source->linkage_name)
                continue;
            function = add_inlined(symbolizer, host, source);
        }
        note_source(symbolizer, function, source);
        location->frames[location->count++] = add_frame(symbolizer, function, address, source);
    }
    return location;
}

/* JIT code has lines but no inlined calls. A line may be that of a function that was inlined. */
static struct location *jit_location(struct symbolizer *symbolizer, function_id function,
                                     const struct jit_code *code, uint64_t address)
{
    const struct jit_line *line = jit_code_line_at(code, address);
    if (code->line_count)
        note_source(symbolizer, function, &(struct source_frame){.file = code->lines->file});
    struct frame frame = {.function = function, .address = address};
    /* Like a Python frame it always has its line, which no view could look up later. */
    if (line && (!symbolizer->raw_names || symbolizer->source_lines)) {
        frame.file = string_intern(&symbolizer->catalog->strings, line->file);
        frame.line = line->line;
    }
    struct location *location = new_location(symbolizer, 1);
    location->real = location->frames[0] = catalog_add_frame(symbolizer->catalog, frame);
    location->symbol_offset = address - code->start;
    return location;
}

static struct location *whole_function(struct symbolizer *symbolizer, function_id function)
{
    vec_extend_to(&symbolizer->whole_functions, (size_t)function + 1);
    struct location **location = &symbolizer->whole_functions.items[function];
    return *location ?: (*location = plain_location(symbolizer, function, 0, NULL));
}

/* `is_cheap` says that finding the location again costs less than remembering it. */
static struct location *resolve(struct symbolizer *symbolizer, const struct mapping *mapping,
                                uint64_t offset, const struct jit_function *jit, bool *is_cheap)
{
    struct binary *binary = mapping->binary;
    struct binary_function found;
    bool is_found = symbolizer->raw_names ? binary_symbol_at(binary, offset, &found)
                                          : binary_function_at(binary, offset, &found);
    uint64_t address;
    bool has_address = binary_address_of(binary, offset, &address);
    if (!has_address)
        address = offset;
    function_id function = is_found ? add_known(symbolizer, binary, &found)
                                    : add_unknown(symbolizer, mapping, offset, address);
    if (jit)
        return jit_location(symbolizer, function, &jit->code, address);
    bool is_own = state_of(symbolizer, binary)->is_own;
    bool inlines = symbolizer->inlines && is_found && (is_own || !symbolizer->only_own_inlines);
    bool lines = symbolizer->source_lines || (is_own && symbolizer->own_source_lines);
    source_frame_vec *sources = &symbolizer->source_frames;
    sources->count = 0;
    enum debug_extent extent = lines ? DEBUG_LINES : DEBUG_CALLS;
    bool needs_dwarf = (inlines || lines) && has_address;
    struct debug_info *info = needs_dwarf ? binary_debug_info(binary, extent) : NULL;
    *is_cheap = symbolizer->drops_addresses && !info && is_found && binary->kind != BINARY_JIT;
    if (*is_cheap)
        return whole_function(symbolizer, function);
    if (info)
        debug_info_frames_at(info, address, sources);
    if (!symbolizer->raw_names)
        source_frames_join_parts(sources);
    if (sources->count)
        note_source(symbolizer, function, vec_last(sources));
    struct location *location =
        inlines && sources->count
            ? location_with_inlines(symbolizer, function, is_mangled(found.name), address)
            : plain_location(symbolizer, function, address, sources->count ? sources->items : NULL);
    location->symbol_offset = is_found ? offset - found.offset : 0;
    return location;
}

static struct location *resolve_unmapped(struct symbolizer *symbolizer, uint64_t address,
                                         bool in_kernel)
{
    struct function function = {.name = name_by_number(symbolizer, address),
                                .layer = in_kernel ? LAYER_KERNEL : LAYER_NATIVE,
                                .unresolved = true};
    function.module = catalog_add_module_path(symbolizer->catalog, "[unknown]");
    return plain_location(symbolizer, catalog_add_function(symbolizer->catalog, function), address,
                          NULL);
}

const struct location *symbolize(struct symbolizer *symbolizer, const struct mapping *mapping,
                                 uint64_t address, bool in_kernel)
{
    struct map *known = mapping ? &state_of(symbolizer, mapping->binary)->locations
                                : &symbolizer->unmapped[in_kernel];
    uint64_t offset = mapping ? mapping_offset(mapping, address) : address;
    const struct jit_function *jit = mapping && mapping->binary->kind == BINARY_JIT
                                         ? jit_function_at(mapping->binary, offset)
                                         : NULL;
    uint64_t key = jit ? hash_pair(offset, hash_pair(jit->serial, jit->code.since)) : offset;
    struct location *location = map_find_pointer(known, key);
    if (location)
        return location;
    bool is_cheap = false;
    location = mapping ? resolve(symbolizer, mapping, offset, jit, &is_cheap)
                       : resolve_unmapped(symbolizer, address, in_kernel);
    if (!is_cheap)
        map_insert(known, key)->pointer = location;
    return location;
}
