#include "unwind/rule.h"

#include "arch/code_walk.h"
#include "base/containers/hash.h"
#include "unwind/go.h"

/* About 16 MB in all. A cache that gets this far starts afresh. */
enum { RULE_LIMIT = 200000, ROW_LIMIT = 16384 };
enum { STACK_ALIGNMENT = 16 };

void rule_cache_deinit(struct rule_cache *cache)
{
    vec_deinit(&cache->rules);
    vec_deinit(&cache->rows);
    hash_index_deinit(&cache->index);
    *cache = (struct rule_cache){0};
}

static bool make_compact(const struct arch *arch, const struct frame_row *row, struct rule *rule)
{
    int word = (int)arch->word_size;
    const struct recovery *pc = &row->registers[arch->pc];
    if (row->is_signal_frame || row->cfa.kind != RECOVER_IS_REGISTER || row->cfa_addend ||
        row->cfa.offset != (int32_t)row->cfa.offset || pc->kind != RECOVER_AT_CFA ||
        pc->offset != (int16_t)pc->offset)
        return false;
    rule->cfa_register = row->cfa.base;
    rule->cfa_offset = row->cfa.offset;
    rule->return_offset = pc->offset;
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        const struct recovery *saved = &row->registers[number];
        if (saved->kind == RECOVER_UNCHANGED || saved == pc)
            continue;
        if (!(arch->kept_by_calls >> number & 1) || number == arch->sp ||
            rule->saved_count == PRESERVED_COUNT || saved->kind != RECOVER_AT_CFA ||
            saved->offset != (int64_t)(int8_t)(saved->offset / word) * word)
            return false;
        rule->saved[rule->saved_count].number = number;
        rule->saved[rule->saved_count++].words_from_cfa = saved->offset / word;
    }
    return true;
}

static enum rule_kind compile(struct rule_cache *cache, const struct arch *arch,
                              const struct frame_row *row, struct rule *rule)
{
    rule->is_not_called = row->is_signal_frame;
    if (make_compact(arch, row, rule))
        return RULE_COMPACT;
    rule->row = cache->rows.count;
    vec_push(&cache->rows, *row);
    return RULE_ROW;
}

/* glibc's lazy binder on AArch64 leaves out what the linker's stub has pushed for it. */
static void raise_cfa(struct frame_row *row, int64_t bytes)
{
    if (row->cfa.kind != RECOVER_IS_REGISTER)
        return;
    row->cfa.offset = (int64_t)((uint64_t)row->cfa.offset + bytes);
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if (row->registers[number].kind == RECOVER_AT_CFA)
            row->registers[number].offset =
                (int64_t)((uint64_t)row->registers[number].offset - bytes);
}

static bool find_row(const struct arch *arch, const struct frame_entry *entry, uint64_t address,
                     struct frame_row *row)
{
    unsigned column = arch->return_column;
    if (entry->return_column != column || !cfi_find_row(entry, address, row))
        return false;
    struct recovery link = row->registers[column];
    row->registers[column].kind = RECOVER_UNCHANGED;
    /* A leaf may never save its link register. Calls do not keep it, so no caller can use this. */
    if (link.kind == RECOVER_UNCHANGED && column != arch->pc)
        link = (struct recovery){.kind = RECOVER_IS_REGISTER, .base = column};
    row->registers[arch->pc] = link;
    if (!arch->call_size && link.kind == RECOVER_AT_CFA && (uint64_t)link.offset < STACK_ALIGNMENT)
        raise_cfa(row, STACK_ALIGNMENT);
    return true;
}

static enum rule_kind work_out_go(struct rule_cache *cache, const struct arch *arch,
                                  const struct loaded_code *code,
                                  const struct go_function *function, uint32_t frame_size,
                                  struct rule *rule)
{
    bool is_return_address = rule->use & FOR_RETURN_ADDRESS;
    rule->is_described = true;
    rule->go_role = go_role_of(function);
    /* A goroutine starts as if goexit had called it. */
    if (is_return_address && !arch->follows_call(code->file, rule->address))
        return rule->go_role == GO_ROOT && rule->address - function->start <= 4 ? RULE_ROOT
                                                                                : RULE_NO_CALLER;
    if (rule->go_role == GO_ROOT)
        return RULE_ROOT;
    struct frame_row row;
    struct code_stretch stretch = {
        .file = code->file, .start = function->start, .end = function->end};
    if (rule->use & BY_ANALYSIS ||
        !arch->go_row(&stretch, frame_size, rule->go_role == GO_INTERRUPTS, &row))
        return arch->analyse && arch->analyse(&stretch, rule->address, is_return_address, &row)
                   ? compile(cache, arch, &row, rule)
                   : RULE_NONE;
    rule->has_link = is_return_address && row.registers[arch->fp].kind != RECOVER_UNCHANGED;
    return compile(cache, arch, &row, rule);
}

/* Where calls push nothing, GCC's rows go by SP even in a function that keeps a frame pointer. */
static bool starts_with_link(const struct arch *arch, const struct code_stretch *function)
{
    enum { LONGEST_PROLOGUE = 128 };
    struct frame_edge edge;
    return !arch->call_size &&
           code_find_frame_edge(arch, function->file, function->start, LONGEST_PROLOGUE, &edge) &&
           edge.makes_link;
}

/* Not inlined, since its locals would slow every hit in the cache. */
static __attribute__((noinline)) enum rule_kind work_out(struct rule_cache *cache,
                                                         const struct arch *arch,
                                                         const struct loaded_code *code,
                                                         struct rule *rule)
{
    const struct elf_file *file = code->file;
    rule->follows_clone = !rule->use && arch->follows_clone(file, rule->address);
    struct frame_row row;
    if (arch->find_signal_return && arch->find_signal_return(file, rule->address, &row))
        return compile(cache, arch, &row, rule);
    /* A call that does not return may be the last instruction of its function. */
    bool is_return_address = rule->use & FOR_RETURN_ADDRESS;
    uint64_t inside = rule->address - is_return_address;
    const struct go_table *go = frame_table_go(code->frames);
    struct go_function go_function;
    if (arch->go_row && go_function_at(go, inside, &go_function)) {
        int32_t frame_size = go_frame_size(go, &go_function, inside);
        if (frame_size >= 0)
            return work_out_go(cache, arch, code, &go_function, frame_size, rule);
    }
    struct frame_entry entry = {0};
    rule->is_described = frame_table_find(code->frames, inside, &entry);
    bool has_row =
        rule->is_described && !(rule->use & BY_ANALYSIS) && find_row(arch, &entry, inside, &row);
    bool ends_stack = has_row && row.registers[arch->pc].kind == RECOVER_UNDEFINED;
    if (is_return_address && !(has_row && row.is_signal_frame) &&
        !arch->follows_call(file, rule->address)) {
        rule->is_not_called = true;
        return arch->is_context_end(file, rule->address) ? RULE_ROOT : RULE_NO_CALLER;
    }
    if (ends_stack || code_is_entry_point(arch, file, inside) ||
        (is_return_address && !rule->is_described && arch->is_context_end(file, rule->address)))
        return RULE_ROOT;
    struct code_stretch function = {.file = file, .start = entry.start, .end = entry.end};
    if (rule->use & AT_END_OF_CHAIN)
        return has_row && arch->ends_thread && arch->ends_thread(&function) ? RULE_ROOT : RULE_NONE;
    if (has_row && !is_return_address && arch->correct_leaf_row)
        arch->correct_leaf_row(&function, rule->address, &row);
    if (has_row && rule->use & WITHOUT_FRAME_POINTER && arch->frame_size) {
        uint64_t size = arch->frame_size(&function, rule->address);
        if (size)
            row.cfa = (struct recovery){
                .kind = RECOVER_IS_REGISTER, .base = arch->sp, .offset = (int64_t)size};
    }
    rule->has_link = has_row && is_return_address && starts_with_link(arch, &function);
    if (has_row)
        return compile(cache, arch, &row, rule);
    if (!rule->is_described)
        frame_table_find_gap(code->frames, inside, &entry.start, &entry.end);
    struct code_stretch stretch = {
        .file = file, .start = entry.start, .end = entry.end, .may_tail_call = !rule->is_described};
    return arch->analyse && arch->analyse(&stretch, rule->address, is_return_address, &row)
               ? compile(cache, arch, &row, rule)
               : RULE_NONE;
}

const struct rule *rule_cache_get(struct rule_cache *cache, const struct arch *arch,
                                  const struct loaded_code *code, uint64_t pc, unsigned use)
{
    uint64_t address = pc - code->bias;
    uint64_t hash = hash_pair(address, (uintptr_t)code->frames + use);
    const struct rule *rules = cache->rules.items;
    uint32_t found = hash_index_find(&cache->index, hash, id,
                                     rules[id].address == address &&
                                         rules[id].table == code->frames && rules[id].use == use);
    if (LIKELY(found != NO_ID))
        return &rules[found];
    if (cache->rules.count == RULE_LIMIT || cache->rows.count == ROW_LIMIT)
        rule_cache_deinit(cache);
    struct rule rule = {.table = code->frames, .address = address, .use = use};
    rule.kind = work_out(cache, arch, code, &rule);
    hash_index_add(&cache->index, hash, cache->rules.count);
    vec_push(&cache->rules, rule);
    return vec_last(&cache->rules);
}

bool rule_find_link(const struct rule_cache *cache, const struct arch *arch,
                    const struct rule *rule, int64_t *height)
{
    int word = (int)arch->word_size;
    if (rule->kind == RULE_ROW) {
        const struct frame_row *row = &cache->rows.items[rule->row];
        const struct recovery *fp = &row->registers[arch->fp], *pc = &row->registers[arch->pc];
        *height = (int64_t)((uint64_t)row->cfa.offset + fp->offset);
        return row->cfa.kind == RECOVER_IS_REGISTER && row->cfa.base == arch->sp &&
               fp->kind == RECOVER_AT_CFA && pc->kind == RECOVER_AT_CFA &&
               (uint64_t)pc->offset - fp->offset == arch->word_size;
    }
    *height = (int64_t)rule->cfa_offset + rule->return_offset - word;
    for (size_t i = 0; rule->kind == RULE_COMPACT && i < rule->saved_count; i++)
        if (rule->saved[i].number == arch->fp)
            return rule->cfa_register == arch->sp &&
                   (rule->saved[i].words_from_cfa + 1) * word == rule->return_offset;
    return false;
}
