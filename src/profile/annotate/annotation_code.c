/* Finds a native function's code in its binary, and lists it with its source positions. */
#include <inttypes.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "object/demangle.h"
#include "profile/annotate/annotation_parts.h"
#include "symbols/binary_store.h"

enum { PART_SIZE_LIMIT = 16 << 20 };

struct lister {
    const struct annotator *annotator;
    struct annotation *annotation;
    const struct catalog *catalog;
    const struct function *function;
    struct binary *binary;
    const struct elf_file *file;
    source_frame_vec frames;
    struct buffer text;
};

static struct binary *binary_of(struct annotator *annotator, const struct function *function)
{
    const struct catalog *catalog = &annotator->selection->profile->catalog;
    const struct module *module = &catalog->modules.items[function->module];
    if (!annotator->store)
        annotator->store = binary_store_create(&(struct binary_store_options){
            .symfs = annotator->input->symfs,
            .vmlinux = annotator->input->vmlinux,
            .recorded_before = annotator_recording_date(annotator),
        });
    struct mapping_description mapping = {
        .path = catalog_text(catalog, module->path),
        .build_id = build_id_from_hex(catalog_text(catalog, module->build_id)),
        .executable = true,
        .in_kernel = function->layer == LAYER_KERNEL,
    };
    if (text_equals(catalog_text(catalog, module->name), "[kernel.vmlinux]")) {
        binary_store_expect(annotator->store, mapping.path, &mapping.build_id);
        mapping.path = "[kernel.kallsyms]";
    }
    return binary_store_get(annotator->store, &mapping);
}

static bool find_part(const struct lister *lister, uint64_t address, struct binary_function *part)
{
    uint64_t offset = address;
    return (lister->binary->kind == BINARY_KERNEL ||
            elf_file_offset_of(lister->file, address, &offset)) &&
           binary_function_at(lister->binary, offset, part);
}

static const char *keep_text(struct lister *lister)
{
    const char *kept = annotation_keep(lister->annotation, buffer_string(&lister->text));
    lister->text.size = 0;
    return kept;
}

static const char *readable(struct lister *lister, const char *name)
{
    SCOPED_FREE char *bare = xstrndup(name, length_without_clone_suffix(name));
    demangle(&lister->text, bare);
    return keep_text(lister);
}

/* False if the function is an inlined one, and has no part in the instruction. */
static bool find_position(struct lister *lister, struct annotated_instruction *instruction)
{
    struct debug_info *info = lister->file ? binary_debug_info(lister->binary, DEBUG_LINES) : NULL;
    lister->frames.count = 0;
    if (info)
        debug_info_frames_at(info, instruction->address, &lister->frames);
    source_frames_join_parts(&lister->frames);
    if (!lister->frames.count)
        return !info || !lister->function->inlined;
    const struct source_frame *innermost = lister->frames.items;
    const struct source_frame *own = vec_last(&lister->frames);
    const struct function *function = lister->function;
    const char *name = catalog_text(lister->catalog, function->layer == LAYER_PYTHON
                                                         ? function->cython_symbol
                                                         : function_bare_name(function));
    for (; lister->function->inlined && !text_equals(readable(lister, own->linkage_name), name);
         own--)
        if (own == innermost)
            return false;
    instruction->file = innermost->file;
    instruction->line = innermost->line;
    instruction->inlined = own == innermost ? "" : readable(lister, innermost->linkage_name);
    instruction->own_file = own->file;
    instruction->own_line = own->line;
    instruction->declaration_line = own->declaration_line;
    return true;
}

static struct annotated_instruction instruction_at(uint64_t address)
{
    return (struct annotated_instruction){
        .address = address, .text = "", .file = "", .inlined = "", .own_file = ""};
}

static void name_target(struct lister *lister, uint64_t target, const struct binary_function *part)
{
    if (!target || target - part->address < part->size)
        return;
    const struct symbol *symbol = symbol_table_find(binary_symbols(lister->binary), target);
    if (!symbol || (symbol->size_is_assumed && symbol->start != target))
        return;
    buffer_add_string(&lister->text, "  <");
    demangle(&lister->text, symbol->name);
    if (target != symbol->start)
        buffer_printf(&lister->text, "+0x%" PRIx64, target - symbol->start);
    buffer_add_char(&lister->text, '>');
}

static void list_part(struct lister *lister, const struct binary_function *part)
{
    const struct arch *arch = arch_of(lister->file->machine);
    struct cursor segment = elf_file_bytes_at(lister->file, part->address);
    struct cursor code = cursor_slice(&segment, MIN(part->size, cursor_left(&segment)));
    bool follows_on = false;
    for (struct instruction decoded; cursor_left(&code); cursor_skip(&code, decoded.length)) {
        struct annotated_instruction row = instruction_at(part->address + cursor_offset(&code));
        arch->decode(code.next, cursor_left(&code), row.address, &decoded);
        row.flow = decoded.flow;
        row.target = decoded.target;
        row.starts_part = !follows_on;
        follows_on = find_position(lister, &row);
        if (!follows_on)
            continue;
        arch->format(&lister->text, code.next, cursor_left(&code), row.address,
                     lister->annotator->syntax);
        name_target(lister, decoded.target ?: decoded.operand, part);
        row.text = keep_text(lister);
        vec_push(&lister->annotation->instructions, row);
    }
}

/* Without a build id, the function's own bounds are the proof that this is the recorded file. */
static bool holds_function(const struct lister *lister)
{
    struct binary_function part;
    return lister->binary->build_id.size || lister->function->inlined ||
           lister->binary->kind == BINARY_KERNEL ||
           (find_part(lister, lister->function->start, &part) &&
            part.address == lister->function->start && part.size == lister->function->size);
}

/* Says why, where there is none to be used. */
static const struct elf_file *find_code(struct lister *lister)
{
    struct annotation *annotation = lister->annotation;
    struct binary *binary = lister->binary;
    lister->file = binary->kind == BINARY_KERNEL_MODULE ? NULL : binary_file(binary);
    if (binary->kind == BINARY_KERNEL && !lister->file)
        annotation_note(annotation,
                        "the kernel's code is missing; name its image with --vmlinux FILE");
    else if (binary->kind != BINARY_FILE && !lister->file)
        annotation_note(annotation, "the code of %s is not in the recording", binary->name);
    else if (!lister->function->size && !lister->function->unresolved)
        annotation_note(annotation,
                        "this input (%s) does not say where in %s it is; use the recording itself",
                        lister->catalog->format, binary->name);
    else if (binary_has_changed(binary) ||
             (lister->file && lister->function->size && !holds_function(lister)))
        annotation_note(annotation,
                        "the binary %s has changed since the recording, so its code is not shown; "
                        "--symfs DIR finds the old one under DIR",
                        binary->path);
    else if (!lister->file)
        annotation_note(annotation, "the binary %s is missing; --symfs DIR finds it under DIR",
                        binary->path);
    else if (!lister->function->size)
        annotation_note(annotation,
                        "neither symbols nor unwind tables say where it starts and ends");
    else
        return lister->file;
    return NULL;
}

/* Says why not. */
static bool can_show(struct annotation *annotation, const struct elf_file *file)
{
    const struct arch *arch = file->is_64_bit ? arch_of(file->machine) : NULL;
    struct error *error = !arch ? error_new("only x86-64 and AArch64 instructions can be shown")
                          : arch->prepare_format ? arch->prepare_format()
                                                 : NULL;
    if (error)
        annotation_note(annotation, "%s", error->message);
    return succeeds(error);
}

void annotation_list_instructions(struct annotator *annotator, struct annotation *annotation,
                                  const u64_vec *addresses)
{
    const struct catalog *catalog = &annotator->selection->profile->catalog;
    const struct function *function = &catalog->functions.items[annotation->function];
    struct lister lister = {.annotator = annotator,
                            .annotation = annotation,
                            .catalog = catalog,
                            .function = function,
                            .binary = binary_of(annotator, function)};
    lister.file = find_code(&lister);
    bool decodes = lister.file && can_show(annotation, lister.file);
    if (lister.file && !binary_debug_info(lister.binary, DEBUG_LINES))
        annotation_note(
            annotation,
            "%s has no source lines; build it with -g, install its debug package or set "
            "DEBUGINFOD_URLS",
            lister.binary->name);
    /* Coarse file times can put a source just after the binary that was made from it. */
    if (lister.file && lister.file->modified_ns)
        annotation->built_ns = lister.file->modified_ns + NS_PER_SECOND;
    uint64_t listed_end = 0;
    vec_for_each (address, addresses) {
        struct binary_function part;
        if (*address < listed_end)
            continue;
        if (decodes && find_part(&lister, *address, &part) && part.address >= listed_end &&
            part.size < PART_SIZE_LIMIT) {
            list_part(&lister, &part);
            listed_end = part.address + part.size;
        } else {
            struct annotated_instruction row = instruction_at(*address);
            find_position(&lister, &row);
            vec_push(&annotation->instructions, row);
            listed_end = *address + 1;
        }
    }
    vec_deinit(&lister.frames);
    buffer_deinit(&lister.text);
}
