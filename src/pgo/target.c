#include "pgo/target.h"

#include <elf.h>
#include <errno.h>

#include "arch/arch.h"
#include "base/alloc.h"
#include "base/text.h"

void target_deinit(struct target *target)
{
    vec_deinit(&target->is_tag);
    vec_deinit(&target->code_sections);
    binary_store_destroy(target->own_store);
}

static struct error *check_file(struct target *target)
{
    const struct elf_file *file = target->file;
    const struct arch *arch = arch_of(file->machine);
    if (!arch || !arch->has_pgo || (file->type != ET_EXEC && file->type != ET_DYN))
        return error_new("%s is no x86-64 program or library; use --format ranges without --binary",
                         target->path);
    vec_for_each (section, &file->sections)
        if (section->flags & SHF_EXECINSTR && section->type == SHT_PROGBITS &&
            !text_starts_with(section->name, ".plt"))
            vec_push(&target->code_sections, section);
    if (!target->code_sections.count)
        return error_new("%s has no sections of code; give the program itself to --binary, and a "
                         "separate debug file to --debug-binary",
                         target->path);
    return NULL;
}

static struct error *load_binary(struct target *target, const char *path, struct binary **binary)
{
    SCOPED(elf_file_scoped) struct elf_file *file = NULL;
    TRY(elf_file_open(path, &file));
    SCOPED_FREE char *whole_path = realpath(path, NULL);
    if (!whole_path)
        return error_system(errno, "cannot open %s", path);
    if (!target->own_store)
        target->own_store = binary_store_create(&(struct binary_store_options){0});
    struct mapping_description mapping = {
        .path = whole_path, .build_id = file->build_id, .executable = true};
    *binary = binary_store_get(target->own_store, &mapping);
    return binary_file(*binary) ? NULL : error_new("%s changed while being read; try again", path);
}

struct error *target_open(struct target *target, const char *path)
{
    target->path = path;
    TRY(load_binary(target, path, &target->binary));
    target->file = binary_file(target->binary);
    return check_file(target);
}

static bool names_library(const char *name)
{
    return text_ends_with(name, ".so") || strstr(name, ".so.");
}

static const struct sampled_binary *busiest(const struct traces *traces, bool programs_only)
{
    const struct sampled_binary *best = NULL;
    vec_for_each (traced, &traces->binaries) {
        if (!traced->binary || (programs_only && names_library(traced->binary->name)))
            continue;
        if (traces_samples_in(traces, traced) > (best ? traces_samples_in(traces, best) : 0))
            best = traced;
    }
    return best;
}

struct error *target_choose(struct target *target, const struct traces *traces)
{
    const struct sampled_binary *best = busiest(traces, true) ?: busiest(traces, false);
    if (!best)
        return error_new("the input does not say which binary its samples are in; name it with "
                         "--binary");
    target->binary = best->binary;
    target->path = best->binary->path;
    target->file = binary_file(best->binary);
    if (!target->file && binary_has_changed(best->binary))
        return target_mismatch(target, "it has been rebuilt");
    if (!target->file)
        return error_new("%s is not on this machine; name a copy with --binary", target->path);
    return check_file(target);
}

struct error *target_mismatch(const struct target *target, const char *evidence)
{
    return error_new("%s does not match the recording: %s; give --binary the build that was "
                     "recorded, or record again",
                     target->path, evidence);
}

static struct error *explain_absence(const struct target *target, const struct traces *traces,
                                     const struct binary *other_build)
{
    if (other_build) {
        SCOPED_FREE char *evidence = xasprintf(
            "its build id is %s, not %s",
            target->file->build_id.size ? build_id_text(&target->file->build_id).hex : "missing",
            build_id_text(&other_build->build_id).hex);
        return target_mismatch(target, evidence);
    }
    const struct sampled_binary *best = busiest(traces, false);
    if (!best)
        return error_new("the input does not say where %s was loaded; print it with perf script "
                         "--show-mmap-events, or use the recording itself",
                         target->path);
    SCOPED_FREE char *evidence =
        xasprintf("no sample is in it, and most are in %s", best->binary->path);
    return target_mismatch(target, evidence);
}

struct error *target_match(struct target *target, const struct traces *traces)
{
    const struct build_id *id = &target->file->build_id;
    const struct binary *other_build = NULL;
    vec_extend_to(&target->is_tag, traces->binaries.count);
    for (size_t tag = 1; tag < traces->binaries.count; tag++) {
        const struct sampled_binary *traced = &traces->binaries.items[tag];
        const struct binary *binary = traced->binary;
        if (!binary)
            continue;
        bool has_name = text_equals(binary->name, target->binary->name) ||
                        text_equals(binary->name, text_base_name(target->path));
        if (binary->build_id.size ? id->size && build_id_equals(id, &binary->build_id) : has_name) {
            target->is_tag.items[tag] = true;
            target->samples += traces_samples_in(traces, traced);
        } else if (has_name) {
            other_build = binary;
            target->samples_of_other_builds += traces_samples_in(traces, traced);
        }
    }
    /* Without mapping lines, a binary with fixed addresses is where it asks to be. */
    if (!target->samples && !other_build && target->file->type == ET_EXEC) {
        target->is_tag.items[0] = true;
        target->samples = traces_samples_in(traces, &traces->binaries.items[0]);
    }
    return target->samples ? NULL : explain_absence(target, traces, other_build);
}

struct error *target_need_lines(struct target *target, const char *debug_path)
{
    struct binary *holder = target->binary;
    if (debug_path) {
        TRY(load_binary(target, debug_path, &holder));
        if (!build_id_equals(&holder->build_id, &target->file->build_id) &&
            target->file->build_id.size)
            return error_new("%s is from another build than %s; give --debug-binary the file that "
                             "was split from it",
                             debug_path, target->path);
    }
    target->debug_info = binary_debug_info(holder, DEBUG_LINES);
    target->symbols = binary_symbols(holder);
    if (!target->debug_info)
        return error_new("%s has no line tables; build it with " LINE_TABLE_FLAGS
                         ", or name its debug file with --debug-binary",
                         debug_path ?: target->path);
    return NULL;
}

uint64_t target_address(const struct target *target, uint64_t spot)
{
    uint32_t tag = spot_tag(spot);
    uint64_t address = spot;
    if (tag >= target->is_tag.count || !target->is_tag.items[tag] ||
        (tag && !elf_file_address_of(target->file, spot_offset(spot), &address)))
        return OUTSIDE_TARGET;
    vec_for_each (section, &target->code_sections)
        if (address - (*section)->address < (*section)->size)
            return address;
    return OUTSIDE_TARGET;
}

uint64_t target_code_base(const struct target *target)
{
    vec_for_each (segment, &target->file->segments)
        if (segment->type == PT_LOAD && segment->flags & PF_X)
            return segment->address & ~UINT64_C(0xfff);
    return 0;
}
