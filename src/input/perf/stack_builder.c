#include "input/perf/stack_builder.h"

#include "base/limits.h"

enum { MOST_CALLS_IN_SKID = 4 };

void stack_builder_deinit(struct stack_builder *builder)
{
    vec_deinit(&builder->frames);
    vec_deinit(&builder->unwound);
    vec_deinit(&builder->late_frames);
    vec_deinit(&builder->amended_chain);
    vec_deinit(&builder->last.words);
    vec_deinit(&builder->last.frames);
    vec_deinit(&builder->last.frames_of_root);
    dump_unwinder_deinit(&builder->dumps);
}

static void clear(struct stack_builder *builder)
{
    builder->frames.count = 0;
    builder->first_real = SIZE_MAX;
    builder->first_address = 0;
}

static inline void add_place(struct stack_builder *builder, const struct resolved_address *place,
                             bool with_inlines)
{
    if (place->location && with_inlines)
        vec_append(&builder->frames, place->location->frames, place->location->count);
    else
        vec_push(&builder->frames, place->frame);
    if (builder->first_real == SIZE_MAX)
        builder->first_real = builder->frames.count - 1;
}

static inline void add_address(struct stack_builder *builder, const struct address_scope *scope,
                               uint64_t address, enum address_kind kind, bool with_inlines)
{
    if (!builder->first_address && !address_is_synthetic(address))
        builder->first_address = address;
    add_place(builder, resolve(builder->resolver, scope, address, kind), with_inlines);
}

static void add_marker(struct stack_builder *builder, enum chain_mark mark)
{
    if (!builder->resolver->raw_stacks)
        vec_push(&builder->frames, resolver_marker(builder->resolver, mark));
}

static unsigned cpu_mode_of_context(uint64_t context)
{
    switch (context) {
    case (uint64_t)PERF_CONTEXT_HV:
        return PERF_RECORD_MISC_HYPERVISOR;
    case (uint64_t)PERF_CONTEXT_KERNEL:
        return PERF_RECORD_MISC_KERNEL;
    case (uint64_t)PERF_CONTEXT_USER:
        return PERF_RECORD_MISC_USER;
    case (uint64_t)PERF_CONTEXT_GUEST_KERNEL:
        return PERF_RECORD_MISC_GUEST_KERNEL;
    case (uint64_t)PERF_CONTEXT_GUEST_USER:
        return PERF_RECORD_MISC_GUEST_USER;
    default:
        return PERF_RECORD_MISC_CPUMODE_UNKNOWN;
    }
}

enum chain_end { CHAIN_ENDED, CHAIN_DEFERRED, CHAIN_DAMAGED, CHAIN_REACHED_USER, CHAIN_STRAYED };

/*
 * In code without frame pointers the kernel follows whatever the register holds, and takes data
 * for return addresses. Without any mappings there is no telling. `last` is where the chain was
 * last seen, which is mostly where it goes on.
 */
static inline bool is_stray(const struct stack_builder *builder, const struct address_scope *scope,
                            uint64_t return_address, const struct mapping **last)
{
    uint64_t call = return_address - 1;
    if (scope->cpu_mode != PERF_RECORD_MISC_USER || !scope->space->mappings.count ||
        (*last && call >= (*last)->start && call < (*last)->end) ||
        (builder->resolver->knows_synthetic && address_is_synthetic(return_address)))
        return false;
    const struct mapping *mapping = address_space_find(scope->space, call);
    if (!mapping || !mapping->executable)
        return true;
    *last = mapping;
    return false;
}

/* One address of a chain, which in corecut's own may stand for a run of them. */
static inline void add_entry(struct stack_builder *builder, const struct address_scope *scope,
                             uint64_t address, enum address_kind kind)
{
    uint64_t number = address - ADDRESS_FIRST_RUN;
    if (LIKELY(number >= builder->resolver->runs.count) || builder->resolver->raw_stacks) {
        add_address(builder, scope, address, kind, !builder->resolver->raw_stacks);
        return;
    }
    const struct embedded_run *run = &builder->resolver->runs.items[number];
    for (uint32_t i = 0; i < run->count; i++)
        add_address(builder, scope, run->addresses[i], ADDRESS_RETURN, true);
}

static size_t addresses_beyond_perf(const struct stack_builder *builder,
                                    struct perfdata_array chain)
{
    size_t count = 0;
    for (size_t i = 0; chain.count > builder->raw_depth && i < chain.count; i++)
        count += array_u64(chain, i, builder->swap) < (uint64_t)PERF_CONTEXT_MAX;
    return count - MIN(count, builder->raw_depth);
}

/* Returns how many words at the root the chain shares with the last, whose place it takes. */
static size_t begin_chain(struct last_chain *last, struct perfdata_array chain, uint64_t scope_key)
{
    size_t most = last->scope_key == scope_key ? MIN(chain.count, last->words.count) : 0;
    size_t shared = 0;
    while (shared < most && array_u64(chain, chain.count - 1 - shared, false) ==
                                last->words.items[last->words.count - 1 - shared])
        shared++;
    last->scope_key = 0;
    vec_reserve(&last->words, chain.count + 1);
    if (chain.count)
        memcpy(last->words.items, chain.data, chain.count * sizeof(uint64_t));
    last->words.count = chain.count;
    vec_extend_to(&last->frames_of_root, chain.count + 1);
    return shared;
}

/*
 * The roots of more than `copied` words were read. Their entries say where their frames begin, and
 * get their number. One that is longer than `plain` changes its scope on the way, and is of no use.
 */
static void end_chain(struct stack_builder *builder, size_t copied, size_t plain)
{
    struct last_chain *last = &builder->last;
    uint32_t *roots = last->frames_of_root.items;
    for (size_t words = copied + 1; words <= last->words.count; words++)
        roots[words] = roots[words] && words <= plain ? builder->frames.count - roots[words] : 0;
    last->frames.count = 0;
    vec_append(&last->frames, builder->frames.items, builder->frames.count);
}

/* `depth` counts the addresses read. */
static enum chain_end add_chain(struct stack_builder *builder, const struct stack_request *request,
                                struct perfdata_array chain, bool stops_at_user, size_t *depth)
{
    bool is_raw = builder->resolver->raw_stacks;
    size_t skipped = builder->keeps_roots && !*depth ? addresses_beyond_perf(builder, chain) : 0;
    size_t limit = is_raw ? skipped + builder->raw_depth : SIZE_MAX;
    struct address_scope scope =
        resolver_scope(builder->resolver, request->space, PERF_RECORD_MISC_USER);
    enum address_kind kind = ADDRESS_IN_CHAIN;
    const struct mapping *last = NULL;
    bool has_strayed = false;
    struct last_chain *before = &builder->last;
    uint64_t user_key = scope.key;
    size_t shared = begin_chain(before, chain, user_key);
    size_t left = chain.count, plain = chain.count;
    for (size_t i = 0; left && *depth < limit; i++, left--) {
        /* From here on the frames depend on nothing that came before. */
        bool is_root = kind == ADDRESS_RETURN && !has_strayed && scope.key == user_key &&
                       builder->first_address;
        uint32_t *root = &before->frames_of_root.items[left];
        if (is_root && left <= shared && *root) {
            vec_append(&builder->frames, before->frames.items + before->frames.count - *root,
                       *root);
            *depth += left;
            has_strayed = before->ends_astray;
            break;
        }
        *root = is_root ? builder->frames.count : 0;
        uint64_t address = array_u64(chain, i, builder->swap);
        if (LIKELY(address < (uint64_t)PERF_CONTEXT_MAX)) {
            if (UNLIKELY(++*depth <= skipped))
                continue;
            /* A stray frame pointer often points to itself. */
            if (has_strayed && address == array_u64(chain, i - 1, builder->swap))
                continue;
            if (!is_raw && kind == ADDRESS_RETURN && is_stray(builder, &scope, address, &last)) {
                has_strayed = true;
                continue;
            }
            if (UNLIKELY(has_strayed))
                add_marker(builder, MARK_GAP);
            has_strayed = false;
            add_entry(builder, &scope, address, kind);
            kind = address_is_synthetic(address) ? kind : ADDRESS_RETURN;
            continue;
        }
        if (address == CONTEXT_USER_DEFERRED)
            return CHAIN_DEFERRED;
        unsigned cpu_mode = cpu_mode_of_context(address);
        if (cpu_mode == PERF_RECORD_MISC_USER && stops_at_user)
            return CHAIN_REACHED_USER;
        if (!cpu_mode && address != (uint64_t)PERF_CONTEXT_GUEST)
            return CHAIN_DAMAGED;
        scope = resolver_scope(builder->resolver, request->space, cpu_mode);
        kind = ADDRESS_IN_CHAIN;
        plain = left - 1;
    }
    end_chain(builder, left, plain);
    before->ends_astray = has_strayed;
    before->scope_key = is_raw ? 0 : user_key;
    return has_strayed ? CHAIN_STRAYED : CHAIN_ENDED;
}

/* Each entry is a call that has not returned: its source is in the caller. */
static void add_call_branches(struct stack_builder *builder, const struct stack_request *request)
{
    const struct perfdata_sample *sample = request->sample;
    struct address_scope scope =
        resolver_scope(builder->resolver, request->space, PERF_RECORD_MISC_USER);
    bool is_raw = builder->resolver->raw_stacks;
    size_t count = sample->payload.branches.count;
    for (size_t i = 0; i < count; i++) {
        struct branch branch = sample_branch(sample, i, builder->swap);
        if (!i) {
            bool knows_ip = request->cpu_mode == PERF_RECORD_MISC_USER && !is_raw;
            add_address(builder, &scope, knows_ip ? sample->ip : branch.to, ADDRESS_IN_CHAIN,
                        !is_raw);
        }
        add_address(builder, &scope, branch.from, ADDRESS_IN_CHAIN, !is_raw);
    }
    if (count && count == builder->branch_depth)
        add_marker(builder, MARK_TRUNCATED);
}

static struct unwound_dump unwind_dump(struct stack_builder *builder,
                                       const struct stack_request *request)
{
    struct unwound_dump dump = {0};
    if (!builder->dumps.arch || lookahead_take(builder->lookahead, request->number, &dump))
        return dump;
    builder->unwound.count = 0;
    return dump_unwind(&builder->dumps, request->attr, &request->sample->payload, request->space,
                       &builder->unwound);
}

static void add_unwound(struct stack_builder *builder, const struct stack_request *request)
{
    struct unwound_dump dump = unwind_dump(builder, request);
    builder->dumps_passed_over += !dump.count;
    bool is_raw = builder->resolver->raw_stacks;
    size_t count = is_raw ? MIN(dump.count, builder->raw_depth) : dump.count;
    struct address_scope scope =
        resolver_scope(builder->resolver, request->space, PERF_RECORD_MISC_USER);
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(resolver_slot(builder->resolver, dump.frames[i].pc,
                                         scope.key | (i ? ADDRESS_RETURN : ADDRESS_IN_CHAIN)));
    for (size_t i = 0; i < count; i++) {
        const struct native_frame *frame = &dump.frames[i];
        add_address(builder, &scope, frame->pc - (is_raw && frame->is_return_address),
                    frame->is_return_address ? ADDRESS_RETURN : ADDRESS_IN_CHAIN, true);
        if (UNLIKELY(frame->lacks_caller))
            add_marker(builder, MARK_GAP);
    }
    if (!dump.is_whole)
        add_marker(builder, MARK_TRUNCATED);
}

/* The kernel stops at a depth that the recorder may have chosen. corecut marks its own cuts. */
static bool reached_kernel_limit(const struct stack_builder *builder,
                                 const struct perf_event_attr *attr, size_t depth)
{
    size_t limit = attr->sample_max_stack ? attr->sample_max_stack : PERF_MAX_STACK_DEPTH;
    return depth == limit && !builder->resolver->knows_synthetic;
}

/* For `perf record -g` on AArch64. The result may lie in the builder. */
static struct perfdata_array amend_chain(struct stack_builder *builder,
                                         const struct stack_request *request,
                                         struct perfdata_array chain)
{
    const struct perfdata_payload *payload = &request->sample->payload;
    if (LIKELY(!payload->registers.count) || !builder->dumps.arch ||
        builder->dumps.arch->call_size || builder->resolver->knows_synthetic)
        return chain;
    size_t leaf = 1;
    while (leaf < chain.count && array_u64(chain, leaf - 1, false) != (uint64_t)PERF_CONTEXT_USER)
        leaf++;
    uint64_t caller = leaf < chain.count
                          ? dump_skipped_caller(&builder->dumps, request->attr, payload,
                                                request->space, array_u64(chain, leaf, false))
                          : 0;
    /* musl's _start leaves an empty link, which is no sign that the chain has strayed. */
    if (leaf + 1 < chain.count && !array_u64(chain, chain.count - 1, false) &&
        !builder->resolver->raw_stacks)
        chain.count--;
    if (!caller)
        return chain;
    caller -= builder->resolver->raw_stacks; /* as perf shows what it has unwound */
    u64_vec *words = &builder->amended_chain;
    words->count = 0;
    for (size_t at = 0; at < chain.count; at++) {
        vec_push(words, array_u64(chain, at, false));
        if (at == leaf)
            vec_push(words, caller);
    }
    return (struct perfdata_array){.data = (const void *)words->items, .count = words->count};
}

static void add_recorded_frames(struct stack_builder *builder, const struct stack_request *request)
{
    const struct perfdata_payload *payload = &request->sample->payload;
    bool has_dump = attr_needs_unwinding(request->attr) && payload->registers.count &&
                    (payload->stack.count || !builder->resolver->raw_stacks);
    bool has_calls = attr_has_call_branches(request->attr) && payload->branches.count;
    size_t depth = 0;
    struct perfdata_array chain = amend_chain(builder, request, payload->chain);
    enum chain_end end = add_chain(builder, request, chain, has_calls, &depth);
    depth -= depth && chain.count > payload->chain.count;
    if (end == CHAIN_DEFERRED && request->deferred)
        end = add_chain(builder, request, *request->deferred, false, &depth);
    if (end == CHAIN_DAMAGED && builder->resolver->raw_stacks)
        clear(builder);
    if (end == CHAIN_REACHED_USER)
        add_call_branches(builder, request);
    else if (has_dump)
        add_unwound(builder, request);
    else if (end != CHAIN_ENDED || reached_kernel_limit(builder, request->attr, depth))
        add_marker(builder, MARK_TRUNCATED);
}

/* Where a function stands in a stack. Its Python frames, if any, begin at `python`. */
struct standing {
    size_t python, inlined, end;
};

/* Looks as deep as a thread can call during the skid. `end` is 0 if the function is not there. */
static struct standing find_function(const struct catalog *catalog, const u32_vec *frames,
                                     size_t start, function_id wanted)
{
    struct standing standing = {.python = start, .inlined = start};
    for (size_t at = start, calls = 0; at < frames->count && calls <= MOST_CALLS_IN_SKID; at++) {
        const struct function *function = catalog_function_of(catalog, frames->items[at]);
        if (function->layer == LAYER_PYTHON)
            standing.inlined = at + 1;
        if (function->layer == LAYER_PYTHON || function->inlined)
            continue;
        if (catalog->frames.items[frames->items[at]].function == wanted) {
            standing.end = at + 1;
            break;
        }
        standing.python = standing.inlined = at + 1;
        calls++;
    }
    return standing;
}

static bool has_layer_at(const struct catalog *catalog, const u32_vec *frames, size_t at,
                         enum layer layer)
{
    return at < frames->count && catalog_function_of(catalog, frames->items[at])->layer == layer;
}

/*
 * The hardware notes a precise ip at once, but the kernel takes the chain and the registers in the
 * interrupt that follows. In that skid the thread has run on: in the same function, into a callee
 * or the kernel, or back to a caller. What came after the ip is dropped. If its function is no
 * longer in the stack, or the chain leaves out the ip's mode, a gap says that its caller is
 * unknown.
 */
static void make_ip_the_leaf(struct stack_builder *builder, const struct stack_request *request)
{
    const struct catalog *catalog = builder->resolver->symbolizer.catalog;
    u32_vec *late = &builder->late_frames;
    late->count = 0;
    vec_append(late, builder->frames.items, builder->frames.count);
    size_t start = 0;
    while (request->cpu_mode == PERF_RECORD_MISC_USER &&
           has_layer_at(catalog, late, start, LAYER_KERNEL))
        start++;
    struct address_scope scope =
        resolver_scope(builder->resolver, request->space, request->cpu_mode);
    uint64_t ip = request->sample->ip;
    frame_id leaf = resolve(builder->resolver, &scope, ip, ADDRESS_SAMPLED)->frame;
    struct standing own = find_function(catalog, late, start, catalog->frames.items[leaf].function);
    clear(builder);
    for (size_t at = own.python; own.end && at < own.inlined; at++)
        add_place(builder, &(struct resolved_address){.frame = late->items[at]}, false);
    add_address(builder, &scope, ip, ADDRESS_SAMPLED, true);
    if (!own.end && start < late->count && !has_layer_at(catalog, late, start, LAYER_MARKER))
        add_marker(builder, MARK_GAP);
    for (size_t at = own.end ?: start; at < late->count; at++)
        vec_push(&builder->frames, late->items[at]);
}

/* corecut's own chains begin where they should, unless the event is precise. */
static bool may_lack_leaf(const struct stack_builder *builder, const struct stack_request *request)
{
    return request->sample->ip != builder->first_address &&
           request->attr->sample_type & PERF_SAMPLE_IP &&
           (request->attr->precise_ip || !builder->resolver->knows_synthetic);
}

void stack_build(struct stack_builder *builder, const struct stack_request *request)
{
    clear(builder);
    add_recorded_frames(builder, request);
    if (builder->resolver->raw_stacks) {
        struct address_scope scope =
            resolver_scope(builder->resolver, request->space, request->cpu_mode);
        builder->leaf =
            resolve(builder->resolver, &scope, request->sample->ip, ADDRESS_SAMPLED)->frame;
        return;
    }
    if (builder->first_real == SIZE_MAX || may_lack_leaf(builder, request))
        make_ip_the_leaf(builder, request);
    builder->leaf = builder->frames.items[builder->first_real];
    if (UNLIKELY(builder->frames.count > LIMIT_STACK_DEPTH)) {
        builder->frames.count = LIMIT_STACK_DEPTH - 1;
        add_marker(builder, MARK_TRUNCATED);
    }
}
