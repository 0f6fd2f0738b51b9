/*
 * The rules are those that clang expects of a profile. Ranges add up for each instruction, a line
 * takes the count of its hottest instruction, and a function's total counts bytes run. A line of
 * a function that is not inlined counts at least as much as the calls from it.
 *
 * GCC applies a profile before it clones, splits or unrolls anything. So for GCC the copies of a
 * line add up, and the parts of a split function are put together again.
 */
#include "pgo/source_profile.h"

#include "arch/code_walk.h"
#include "base/alloc.h"
#include "base/text.h"
#include "object/demangle.h"
#include "pgo/pseudo_probes.h"

/* From `address` on, each instruction ran `count` times. */
struct count_step {
    uint64_t address, count;
};

struct builder {
    struct source_profile *profile;
    const struct target *target;
    VEC(struct count_step) steps;
    source_frame_vec frames;
    struct stack_table function_keys, line_keys, call_keys;
    /* Of each function that is seen: its name, and by that whether it ran and in how many parts. */
    struct string_table families;
    u32_vec family_parts;
    struct string_table split_functions; /* those with a .part, by their names in the profile */
    struct map copy_counts;              /* the count of each copy of a line */
    struct map copy_sums;                /* their sum for each line, in a .part and outside */
    struct pseudo_probes probes;
    struct map seen_heads; /* the inlined heads of split functions */
};

/* Where an instruction is. */
struct position {
    uint32_t function, repeats;
    struct source_site site;
    uint64_t copy; /* a hash that tells the copies of a line apart */
    bool is_in_part;
};

static void builder_deinit(struct builder *builder)
{
    vec_deinit(&builder->steps);
    vec_deinit(&builder->frames);
    stack_table_deinit(&builder->function_keys);
    stack_table_deinit(&builder->line_keys);
    stack_table_deinit(&builder->call_keys);
    string_table_deinit(&builder->families);
    vec_deinit(&builder->family_parts);
    string_table_deinit(&builder->split_functions);
    map_deinit(&builder->copy_counts);
    map_deinit(&builder->copy_sums);
    map_deinit(&builder->seen_heads);
    pseudo_probes_deinit(&builder->probes);
}

void source_profile_deinit(struct source_profile *profile)
{
    string_table_deinit(&profile->names);
    vec_deinit(&profile->functions);
    vec_deinit(&profile->lines);
    vec_deinit(&profile->calls);
    vec_deinit(&profile->function_order);
    vec_deinit(&profile->line_order);
}

/* clang packs numbers into a discriminator: a zero in 1 bit, others in 7 or 14. */
static uint32_t take_packed_number(uint32_t *bits)
{
    uint32_t packed = *bits;
    bool is_long = packed & 0x40;
    *bits >>= packed & 1 ? 1 : is_long ? 14 : 7;
    return packed & 1 ? 0 : (packed >> 1 & 0x1f) | (is_long ? packed >> 2 & 0xfe0 : 0);
}

/* `repeats` is how many passes of an unrolled or vectorised loop one run stands for. */
static void move_to_site(const struct source_profile *profile, const struct source_frame *frame,
                         struct position *position)
{
    uint32_t bits = frame->discriminator;
    position->site.line = (frame->line - frame->declaration_line) & 0xffff;
    position->repeats = 1;
    if (profile->gcc_version >= GCC_COPY_IDS) {
        position->site.discriminator = bits & 0xff;
        position->repeats = (bits >> 8 & 0x7f) ?: 1;
        position->copy = hash_pair(position->copy, bits >> 8);
    } else if (profile->gcc_version) {
        position->site.discriminator =
            profile->gcc_version >= GCC_DISCRIMINATORS ? bits & 0xffff : 0;
    } else if (profile->is_flow_sensitive) {
        position->site.discriminator = bits;
    } else {
        position->site.discriminator = take_packed_number(&bits);
        position->repeats = take_packed_number(&bits) ?: 1;
    }
}

static size_t length_before(const char *name, const char *suffix)
{
    const char *found = strstr(name, suffix);
    return found ? (size_t)(found - name) : strlen(name);
}

/* Link-time optimisation and cloning add suffixes that differ from build to build. */
static size_t name_length(const struct source_profile *profile, const char *name)
{
    if (profile->gcc_version >= GCC_DOTTED_NAMES)
        return length_without_clone_suffix(name);
    return length_before(name, profile->gcc_version ? "." : ".llvm.");
}

static string_id intern_name(struct builder *builder, const char *name)
{
    return string_intern_bytes(&builder->profile->names, name, name_length(builder->profile, name));
}

static uint32_t function_at(struct builder *builder, uint32_t caller, struct source_site site,
                            string_id name)
{
    uint32_t key[] = {caller, site.line, site.discriminator, name};
    uint32_t id = stack_intern(&builder->function_keys, key, COUNT_OF(key));
    if (id == builder->profile->functions.count)
        vec_push(&builder->profile->functions,
                 (struct sampled_function){.caller = caller, .site = site, .name = name});
    return id;
}

static uint32_t line_at(struct builder *builder, const struct position *position)
{
    uint32_t key[] = {position->function, position->site.line, position->site.discriminator};
    uint32_t id = stack_intern(&builder->line_keys, key, COUNT_OF(key));
    if (id == builder->profile->lines.count)
        vec_push(&builder->profile->lines,
                 (struct sampled_line){.function = position->function, .site = position->site});
    return id;
}

/* Returns the name of the real function, which holds the others. */
static const char *find_frames(struct builder *builder, uint64_t address)
{
    debug_info_frames_at(builder->target->debug_info, address, &builder->frames);
    const char *name = builder->frames.count ? vec_last(&builder->frames)->linkage_name : "";
    if (!*name && builder->profile->has_probes) {
        /* Mere line tables name only the functions that have inlined calls. */
        const struct symbol *symbol = symbol_table_find(builder->target->symbols, address);
        return symbol ? symbol->name : "";
    }
    if (!*name || !builder->profile->gcc_version)
        return name;
    source_frames_join_parts(&builder->frames);
    /* GCC's DWARF has no mangled name for a C++ function that is local to its file. */
    struct source_frame *real = vec_last(&builder->frames);
    const struct symbol *symbol = symbol_table_find(builder->target->symbols, address);
    if (symbol && is_mangled(symbol->name) && !is_mangled(name))
        real->linkage_name = symbol->name;
    return real->linkage_name;
}

static void raise_count(struct builder *builder, const struct position *position, uint64_t count)
{
    uint32_t id = line_at(builder, position);
    uint64_t *of_copy = &map_insert(&builder->copy_counts, hash_pair(position->copy, id))->value;
    uint64_t gain = count - MIN(count, *of_copy);
    *of_copy += gain;
    /* The call of a .part is on the part's first line, so the two must not add up. */
    uint64_t sum =
        map_insert(&builder->copy_sums, 2 * (uint64_t)id + position->is_in_part)->value += gain;
    builder->profile->lines.items[id].count = MAX(builder->profile->lines.items[id].count, sum);
}

/* Makes the inlined head of a split function a call again, as often as its first instruction ran.
 */
static void outline_head(struct builder *builder, string_id name, uint64_t count,
                         struct position *position)
{
    uint32_t callee = function_at(builder, NO_ID, (struct source_site){0}, name);
    uint64_t copy = hash_pair(hash_pair(position->copy, line_at(builder, position)), name);
    if (!map_insert(&builder->seen_heads, copy)->value++) {
        raise_count(builder, position, count);
        builder->profile->functions.items[callee].head += count;
    }
    *position = (struct position){.function = NO_ID, .copy = copy};
}

static bool is_split(const struct builder *builder, const char *name)
{
    return string_find(&builder->split_functions, name, strlen(name)) != NO_ID;
}

/*
 * Finds the position of an instruction that ran `count` times, in the copy that `position` names.
 * Adds the bytes run to the function and to each one that it is inlined into.
 */
static bool locate(struct builder *builder, uint64_t address, uint64_t count, unsigned length,
                   struct position *position)
{
    struct source_profile *profile = builder->profile;
    find_frames(builder, address);
    position->function = NO_ID;
    for (size_t at = builder->frames.count; at-- && *builder->frames.items[at].linkage_name;) {
        const struct source_frame *frame = &builder->frames.items[at];
        string_id name = intern_name(builder, frame->linkage_name);
        if (position->function != NO_ID && is_split(builder, frame->linkage_name))
            outline_head(builder, name, count, position);
        position->function = function_at(builder, position->function, position->site, name);
        move_to_site(profile, frame, position);
        profile->functions.items[position->function].total += count * length;
    }
    return position->function != NO_ID;
}

static void find_steps(struct builder *builder, const struct flow_counts *flow)
{
    vec_for_each (range, &flow->ranges) {
        vec_push(&builder->steps,
                 (struct count_step){.address = range->start, .count = range->count});
        vec_push(&builder->steps,
                 (struct count_step){.address = range->end + 1, .count = -range->count});
    }
    vec_sort(&builder->steps, compare_u64);
    for (size_t i = 1; i < builder->steps.count; i++)
        builder->steps.items[i].count += builder->steps.items[i - 1].count;
}

static uint64_t count_at(const struct builder *builder, uint64_t address)
{
    size_t after = vec_index_after(&builder->steps, address, address);
    return after ? builder->steps.items[after - 1].count : 0;
}

static void find_functions_that_ran(struct builder *builder, const struct flow_counts *flow)
{
    const struct symbol *last = NULL;
    const char *name = "";
    vec_for_each (range, &flow->ranges) {
        const struct symbol *symbol = symbol_table_find(builder->target->symbols, range->start);
        if (symbol && symbol != last) {
            name = find_frames(builder, range->start);
            string_intern(&builder->families, name);
            string_intern_bytes(&builder->families, symbol->name,
                                length_without_clone_suffix(symbol->name));
            if (builder->profile->gcc_version && strstr(symbol->name, ".part."))
                string_intern(&builder->split_functions, name);
            last = symbol;
        }
        if (!symbol || !*name)
            builder->profile->runs_without_lines += range->count;
    }
    vec_extend_to(&builder->family_parts, string_count(&builder->families));
}

static string_id family_of(const struct builder *builder, const struct symbol *symbol)
{
    return string_find(&builder->families, symbol->name, length_without_clone_suffix(symbol->name));
}

/* A function and its .cold part are one copy. */
static uint64_t copy_of(const struct builder *builder, const struct symbol *symbol)
{
    return builder->profile->gcc_version
               ? hash_bytes(symbol->name, length_before(symbol->name, ".cold"))
               : 0;
}

/* Lines that never ran get a count too: zero tells the compiler that they are cold. */
static void count_symbol(struct builder *builder, const struct symbol *symbol)
{
    struct code_walk walk =
        code_walk_over(builder->target->file, symbol->start, symbol->start + symbol->size);
    struct position start = {.copy = copy_of(builder, symbol),
                             .is_in_part =
                                 builder->profile->gcc_version && strstr(symbol->name, ".part.")};
    while (code_walk_step(&walk)) {
        uint64_t count = count_at(builder, walk.address);
        struct position position = start;
        if (locate(builder, walk.address, count, walk.instruction.length, &position))
            raise_count(builder, &position, count * position.repeats);
    }
}

/* The function that starts at `address`, or NO_ID. A part split off a function is no start. */
static uint32_t function_entered_at(struct builder *builder, uint64_t address)
{
    const struct symbol *symbol = symbol_table_find(builder->target->symbols, address);
    if (!symbol || symbol->start != address || strstr(symbol->name, ".cold"))
        return NO_ID;
    const char *name = find_frames(builder, address);
    string_id family = family_of(builder, symbol);
    bool is_one_of_several = family != NO_ID && builder->family_parts.items[family] > 1;
    bool is_clone = strstr(symbol->name, ".isra.") || strstr(symbol->name, ".constprop.");
    bool is_part = strstr(symbol->name, ".part.");
    if (!*name || (builder->profile->gcc_version ? is_part : is_one_of_several && is_clone))
        return NO_ID;
    return function_at(builder, NO_ID, (struct source_site){0}, intern_name(builder, name));
}

static void count_call(struct builder *builder, const struct position *position, uint32_t callee,
                       uint64_t count)
{
    struct source_profile *profile = builder->profile;
    uint32_t key[] = {line_at(builder, position), profile->functions.items[callee].name};
    uint32_t id = stack_intern(&builder->call_keys, key, COUNT_OF(key));
    if (id == profile->calls.count)
        vec_push(&profile->calls, (struct sampled_call){.line = key[0], .callee = key[1]});
    profile->calls.items[id].count += count;
}

static void count_branch(struct builder *builder, const struct taken_edge *branch)
{
    struct source_profile *profile = builder->profile;
    uint32_t callee = function_entered_at(builder, branch->to);
    if (callee == NO_ID)
        return;
    struct position position = {0};
    bool has_target = branch->from;
    /* GCC wants the targets of indirect calls only, and a loop back to the start is no entry. */
    if (profile->gcc_version && branch->from) {
        const struct symbol *source = symbol_table_find(builder->target->symbols, branch->from);
        struct code_walk walk = code_walk_over(builder->target->file, branch->from, UINT64_MAX);
        code_walk_step(&walk);
        if (source && source->start == branch->to && walk.instruction.flow != FLOW_CALL)
            return;
        has_target = source && walk.instruction.indirect;
        position.copy = source ? copy_of(builder, source) : 0;
    }
    profile->functions.items[callee].head += branch->count;
    if (has_target && locate(builder, branch->from, 0, 0, &position))
        count_call(builder, &position, callee, branch->count);
}

static void count_lines(struct builder *builder, const struct flow_counts *flow)
{
    vec_for_each (symbol, &builder->target->symbols->symbols) {
        string_id family =
            symbol->is_code && !symbol->is_nested ? family_of(builder, symbol) : NO_ID;
        if (family != NO_ID) {
            builder->family_parts.items[family]++;
            count_symbol(builder, symbol);
        }
    }
    vec_for_each (branch, &flow->branches)
        count_branch(builder, branch);
    /* Without branches, a function's first block tells how often it was entered. */
    for (size_t i = 0; flow->is_coarse && i < flow->ranges.count; i++)
        count_branch(builder, &(struct taken_edge){.from = OUTSIDE_TARGET,
                                                   .to = flow->ranges.items[i].start,
                                                   .count = flow->ranges.items[i].count});
}

/* Adds `total` to the function and to each one that it is inlined into. */
static uint32_t probed_function_at(struct builder *builder, uint32_t index, uint64_t total)
{
    struct source_profile *profile = builder->profile;
    const struct probed_function *probed = &builder->probes.functions.items[index];
    /* Where the call has lost its probe, clang will not inline it again before it counts. */
    uint32_t caller =
        probed->call_probe ? probed_function_at(builder, probed->caller, total) : NO_ID;
    uint32_t id =
        function_at(builder, caller, (struct source_site){.line = probed->call_probe},
                    string_intern_bytes(&profile->names, probed->name, probed->name_length));
    profile->functions.items[id].total += total;
    profile->functions.items[id].checksum = probed->checksum;
    return id;
}

static struct position locate_probe(struct builder *builder, const struct pseudo_probe *probe,
                                    uint64_t total)
{
    return (struct position){.function = probed_function_at(builder, probe->function, total),
                             .site = {.line = probe->index, .discriminator = probe->discriminator}};
}

static struct error *read_probes(struct builder *builder)
{
    const struct elf_file *file = builder->target->file;
    vec_for_each (symbol, &builder->target->symbols->symbols) {
        if (!symbol->is_code)
            continue;
        pseudo_probes_add_start(&builder->probes, symbol->name, symbol->start);
        /* The symbol may be an alias, as a constructor's is. */
        if (family_of(builder, symbol) != NO_ID && !strchr(symbol->name, '.'))
            pseudo_probes_add_start(&builder->probes, find_frames(builder, symbol->start),
                                    symbol->start);
    }
    if (!pseudo_probes_read(
            &builder->probes,
            elf_file_section_bytes(file, elf_file_section(file, ".pseudo_probe_desc")),
            elf_file_section_bytes(file, elf_file_section(file, ".pseudo_probe"))))
        return error_new("the pseudo probes of %s are damaged or of an unknown kind; build it "
                         "without -fpseudo-probe-for-profiling",
                         builder->target->path);
    return NULL;
}

/* Unlike those of a line, the copies of a probe are all known, so they add up. */
static struct error *count_probes(struct builder *builder, const struct flow_counts *flow)
{
    struct source_profile *profile = builder->profile;
    TRY(read_probes(builder));
    vec_for_each (probe, &builder->probes.probes) {
        const struct symbol *symbol = symbol_table_find(builder->target->symbols, probe->address);
        if (!symbol || family_of(builder, symbol) == NO_ID)
            continue;
        uint64_t count = count_at(builder, probe->address);
        struct position position = locate_probe(builder, probe, count);
        uint32_t line = line_at(builder, &position);
        profile->lines.items[line].count += count;
        if (probe->index == ENTRY_PROBE)
            profile->functions.items[position.function].head += count;
    }
    const struct pseudo_probe *probes = builder->probes.probes.items;
    vec_for_each (branch, &flow->branches) {
        uint32_t callee = function_entered_at(builder, branch->to);
        size_t after = vec_index_after(&builder->probes.probes, address, branch->from);
        for (; callee != NO_ID && after && probes[after - 1].address == branch->from; after--) {
            if (probes[after - 1].is_call) {
                struct position position = locate_probe(builder, &probes[after - 1], 0);
                count_call(builder, &position, callee, branch->count);
                break;
            }
        }
    }
    return NULL;
}

static int compare_names(const struct source_profile *profile, string_id left, string_id right)
{
    return strcmp(string_text(&profile->names, left), string_text(&profile->names, right));
}

static int compare_sites(struct source_site left, struct source_site right)
{
    return COMPARE(left.line, right.line) ?: COMPARE(left.discriminator, right.discriminator);
}

static int compare_functions(const void *first, const void *second, void *context)
{
    const struct source_profile *profile = context;
    const struct sampled_function *left = &profile->functions.items[*(const uint32_t *)first];
    const struct sampled_function *right = &profile->functions.items[*(const uint32_t *)second];
    int by_weight = left->caller == NO_ID ? COMPARE(right->total, left->total) : 0;
    int by_place = COMPARE(left->caller, right->caller) ?: compare_sites(left->site, right->site);
    return by_place ?: by_weight ?: compare_names(profile, left->name, right->name);
}

static int compare_lines(const void *first, const void *second, void *context)
{
    const struct source_profile *profile = context;
    const struct sampled_line *left = &profile->lines.items[*(const uint32_t *)first];
    const struct sampled_line *right = &profile->lines.items[*(const uint32_t *)second];
    return COMPARE(left->function, right->function) ?: compare_sites(left->site, right->site);
}

static int compare_calls(const void *first, const void *second, void *profile)
{
    const struct sampled_call *left = first;
    const struct sampled_call *right = second;
    int order = COMPARE(left->line, right->line) ?: COMPARE(right->count, left->count);
    return order ?: compare_names(profile, left->callee, right->callee);
}

static void extend_range(struct index_range *range, uint32_t index)
{
    if (!range->count++)
        range->first = index;
}

/* Many unrelated functions share these names, so their counts would mislead. */
static bool is_ambiguous(const char *name)
{
    return text_starts_with(name, "__cxx_global_var_init") || text_starts_with(name, "__tls_init");
}

static void put_in_order(struct source_profile *profile)
{
    struct sampled_function *functions = profile->functions.items;
    for (uint32_t id = 0; id < profile->functions.count; id++)
        if (!is_ambiguous(string_text(&profile->names, functions[id].name)))
            vec_push(&profile->function_order, id);
    vec_sort_with(&profile->function_order, compare_functions, profile);
    for (uint32_t at = 0; at < profile->function_order.count; at++) {
        uint32_t caller = functions[profile->function_order.items[at]].caller;
        extend_range(caller == NO_ID ? &profile->top : &functions[caller].inlined, at);
    }
    for (uint32_t id = 0; id < profile->lines.count; id++)
        vec_push(&profile->line_order, id);
    vec_sort_with(&profile->line_order, compare_lines, profile);
    for (uint32_t at = 0; at < profile->line_order.count; at++)
        extend_range(&functions[profile->lines.items[profile->line_order.items[at]].function].lines,
                     at);
    vec_sort_with(&profile->calls, compare_calls, profile);
    uint64_t calls_from_line = 0;
    for (uint32_t at = 0; at < profile->calls.count; at++) {
        struct sampled_line *line = &profile->lines.items[profile->calls.items[at].line];
        calls_from_line =
            (line->calls.count ? calls_from_line : 0) + profile->calls.items[at].count;
        if (functions[line->function].caller == NO_ID)
            line->count = MAX(line->count, calls_from_line);
        extend_range(&line->calls, at);
    }
}

struct error *source_profile_build(struct source_profile *profile, const struct flow_counts *flow,
                                   const struct target *target)
{
    SCOPED(builder_deinit) struct builder builder = {.profile = profile, .target = target};
    profile->is_flow_sensitive =
        symbol_table_find_name(target->symbols, "__llvm_fs_discriminator__");
    profile->has_probes = !profile->gcc_version && elf_file_section(target->file, ".pseudo_probe");
    find_steps(&builder, flow);
    find_functions_that_ran(&builder, flow);
    if (profile->has_probes)
        TRY(count_probes(&builder, flow));
    else
        count_lines(&builder, flow);
    put_in_order(profile);
    if (!profile->lines.count)
        return error_new(
            "%s has no line tables for the code that ran; build it with " LINE_TABLE_FLAGS
            ", and keep any .dwo files",
            target->path);
    return NULL;
}
