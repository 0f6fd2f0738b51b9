#include "arch/analysis.h"

#include "base/containers/map.h"

enum { STEP_LIMIT = 20000, FORK_LIMIT = 256, LONGEST_EPILOGUE = 12, CALL_ALIGNMENT = 16 };

struct analysis {
    instruction_runner *run;
    const struct code_stretch *stretch;
    uint64_t goal; /* 0 for a return */
    /* A call may never return, so the paths that have passed one more wait for all the others. */
    VEC(struct code_path) forks, after_calls;
    struct map visited;
};

struct value value_plus(struct value value, int64_t addend)
{
    return value.kind == SUM ? (struct value){.kind = SUM,
                                              .base = value.base,
                                              .offset = (uint64_t)value.offset + addend}
                             : (struct value){0};
}

static struct store *find_store(struct code_path *path, struct value place)
{
    for (struct store *store = path->stores; store < path->stores + path->store_count; store++)
        if (store->place.base == place.base && store->place.offset == place.offset)
            return store;
    return NULL;
}

struct value path_load(struct code_path *path, struct value place)
{
    if (place.kind != SUM)
        return (struct value){0};
    const struct store *store = find_store(path, place);
    return store ? store->value
                 : (struct value){.kind = LOADED, .base = place.base, .offset = place.offset};
}

/* Registers are saved first of all, so the stores that do not fit are of no interest. */
void path_store(struct code_path *path, struct value place, struct value value)
{
    if (place.kind != SUM)
        return;
    struct store *slot = find_store(path, place);
    if (!slot && value.kind != UNKNOWN && path->store_count < PATH_STORE_LIMIT)
        slot = &path->stores[path->store_count++];
    if (slot)
        *slot = (struct store){.place = place, .value = value};
}

void path_set(struct code_path *path, unsigned number, struct value value)
{
    if (number == path->arch->sp && value.kind == LOADED && path->reloaded.kind == UNKNOWN) {
        path->reloaded = value;
        value = (struct value){.kind = SUM, .base = BASE_RELOADED};
    } else if (number == path->arch->sp && value.kind == UNKNOWN && !path->has_aligned) {
        path->has_aligned = true;
        value = (struct value){.kind = SUM, .base = BASE_ALIGNED};
    }
    if (number < REGISTER_COUNT)
        path->registers[number] = value;
}

void path_pass_call(struct code_path *path)
{
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if (!(path->arch->kept_by_calls >> number & 1))
            path->registers[number] = (struct value){0};
    path->at_last_call = path->registers[path->arch->sp];
}

static struct recovery recovery_of(struct value value, struct value cfa)
{
    if (value.kind == LOADED && value.base == cfa.base)
        return (struct recovery){.kind = RECOVER_AT_CFA,
                                 .offset = (uint64_t)value.offset - cfa.offset};
    if (value.kind == UNKNOWN || value.base >= REGISTER_COUNT)
        return (struct recovery){.kind = RECOVER_UNDEFINED};
    return (struct recovery){.kind = value.kind == SUM ? RECOVER_IS_REGISTER : RECOVER_AT_REGISTER,
                             .base = value.base,
                             .offset = value.offset};
}

/* A return address lies in the frame, or has never left a register. */
static bool can_return_to(const struct arch *arch, struct value link, struct value cfa)
{
    if (link.kind == LOADED)
        return link.base == cfa.base && (link.base != arch->sp || link.offset >= 0);
    return !arch->call_size && link.kind == SUM && link.base < REGISTER_COUNT && !link.offset &&
           cfa.kind == SUM && (cfa.base != arch->sp || cfa.offset >= 0);
}

/* For a path that is about to return. */
static bool make_row(struct code_path *path, struct frame_row *row)
{
    const struct arch *arch = path->arch;
    struct value link = arch->call_size ? path_load(path, path->registers[arch->sp])
                                        : path->registers[arch->return_column];
    struct value cfa = value_plus(path->registers[arch->sp], arch->call_size);
    if (!can_return_to(arch, link, cfa))
        return false;
    /* A call that never returns may be followed by the next function, which has no frame yet. */
    if (path->at_last_call.kind == SUM && path->at_last_call.base == cfa.base && arch->call_size &&
        (uint64_t)cfa.offset - path->at_last_call.offset == arch->word_size)
        return false;
    bool is_reloaded = cfa.base == BASE_RELOADED;
    *row = (struct frame_row){
        .cfa = recovery_of(is_reloaded ? path->reloaded : cfa, (struct value){.base = NO_REGISTER}),
        .cfa_addend = is_reloaded ? cfa.offset : 0};
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        struct value value = path->registers[number];
        bool is_unchanged = value.kind == SUM && value.base == number && !value.offset;
        if (arch->kept_by_calls >> number & 1 && number != arch->sp && !is_unchanged)
            row->registers[number] = recovery_of(value, cfa);
    }
    row->registers[arch->pc] = recovery_of(link, cfa);
    return row->cfa.kind != RECOVER_UNDEFINED;
}

/* For a path that began with the function. Whatever it has not saved, it has not changed. */
static bool make_row_from_start(struct code_path *path, struct frame_row *row)
{
    const struct arch *arch = path->arch;
    struct value sp = path->registers[arch->sp];
    struct value cfa = {.kind = SUM, .base = arch->sp, .offset = arch->call_size};
    if (sp.kind != SUM || sp.base != arch->sp || sp.offset >= 0 || sp.offset < INT32_MIN ||
        (cfa.offset - sp.offset) % CALL_ALIGNMENT)
        return false;
    *row = (struct frame_row){
        .cfa = {.kind = RECOVER_IS_REGISTER, .base = arch->sp, .offset = cfa.offset - sp.offset}};
    if (arch->call_size)
        row->registers[arch->pc] =
            (struct recovery){.kind = RECOVER_AT_CFA, .offset = -arch->call_size};
    else
        row->registers[arch->pc] = recovery_of(path->registers[arch->return_column], cfa);
    for (const struct store *store = path->stores; store < path->stores + path->store_count;
         store++) {
        unsigned saved = store->value.base == arch->return_column ? arch->pc : store->value.base;
        if (store->place.base == arch->sp && store->value.kind == SUM && !store->value.offset &&
            saved != arch->sp && arch->kept_by_calls >> saved & 1)
            row->registers[saved] = recovery_of(
                (struct value){.kind = LOADED, .base = arch->sp, .offset = store->place.offset},
                cfa);
    }
    return row->registers[arch->pc].kind != RECOVER_UNDEFINED;
}

static bool is_inside(const struct code_stretch *stretch, uint64_t address)
{
    return address >= stretch->start && address < stretch->end;
}

/* Goes forward where there is a choice, since that leaves loops and skips unrolled ones. */
static void fork_path(struct analysis *analysis, struct code_path *path, uint64_t target)
{
    if (!is_inside(analysis->stretch, target) || analysis->forks.count >= FORK_LIMIT)
        return;
    vec_push(&analysis->forks, *path);
    vec_last(&analysis->forks)->address = MIN(path->address, target);
    path->address = MAX(path->address, target);
}

/* True if the path gets to the goal. A tail call counts as a return. */
static bool follow(struct analysis *analysis, struct code_path *path)
{
    const struct code_stretch *stretch = analysis->stretch;
    while (is_inside(stretch, path->address) && analysis->visited.count <= STEP_LIMIT &&
           !map_insert(&analysis->visited, path->address)->value++) {
        uint64_t target;
        if (path->address == analysis->goal)
            return true;
        enum turn turn =
            analysis->run(path, elf_file_bytes_at(stretch->file, path->address), &target);
        if (turn == TURN_RETURN || turn == TURN_DEAD_END)
            return turn == TURN_RETURN && !analysis->goal;
        if (turn == TURN_CALL) {
            if (analysis->after_calls.count < FORK_LIMIT)
                vec_push(&analysis->after_calls, *path);
            return false;
        }
        if (turn == TURN_FORK)
            fork_path(analysis, path, target);
        else if (turn == TURN_JUMP && !is_inside(stretch, target))
            return stretch->may_tail_call && !analysis->goal;
        else if (turn == TURN_JUMP)
            path->address = target;
    }
    return false;
}

static struct code_path path_from(const struct code_stretch *stretch, uint64_t address)
{
    struct code_path path = {.arch = arch_of(stretch->file->machine), .address = address};
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        path.registers[number] = (struct value){.kind = SUM, .base = number};
    return path;
}

static bool search(struct analysis *analysis, struct code_path path, struct frame_row *row)
{
    vec_push(&analysis->forks, path);
    bool found = false;
    while (!found && (analysis->forks.count || analysis->after_calls.count)) {
        if (!analysis->forks.count) {
            vec_for_each (waiting, &analysis->after_calls)
                vec_push(&analysis->forks, *waiting);
            analysis->after_calls.count = 0;
        }
        path = analysis->forks.items[--analysis->forks.count];
        found = follow(analysis, &path) &&
                (analysis->goal ? make_row_from_start : make_row)(&path, row);
    }
    vec_deinit(&analysis->forks);
    vec_deinit(&analysis->after_calls);
    map_deinit(&analysis->visited);
    return found;
}

bool analyse_to_return(instruction_runner *run, const struct code_stretch *stretch,
                       uint64_t address, bool is_return_address, struct frame_row *row)
{
    struct code_path path = path_from(stretch, address);
    if (is_return_address)
        path_pass_call(&path);
    return search(&(struct analysis){.run = run, .stretch = stretch}, path, row);
}

bool analyse_from_start(instruction_runner *run, const struct code_stretch *stretch, uint64_t start,
                        uint64_t address, struct frame_row *row)
{
    return start && search(&(struct analysis){.run = run, .stretch = stretch, .goal = address},
                           path_from(stretch, start), row);
}

bool analyse_epilogue(instruction_runner *run, const struct code_stretch *function,
                      uint64_t address, struct frame_row *row)
{
    struct code_path path = path_from(function, address);
    enum turn turn = TURN_NONE;
    uint64_t target;
    for (int count = 0; count < LONGEST_EPILOGUE && turn == TURN_NONE; count++)
        turn = is_inside(function, path.address)
                   ? run(&path, elf_file_bytes_at(function->file, path.address), &target)
                   : TURN_DEAD_END;
    return turn == TURN_RETURN && make_row(&path, row);
}
