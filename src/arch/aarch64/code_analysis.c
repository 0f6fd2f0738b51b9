/* What AArch64's instructions do to the values that arch/analysis.h follows. */
#include "arch/aarch64/code.h"
#include "arch/analysis.h"

/* In most places the number of SP stands for a register that is always 0. */
enum { ZERO_REGISTER = A64_SP, WORD = 8 };

#define DESTINATION(word) a64_field(word, 0, 5)
#define FIRST_SOURCE(word) a64_field(word, 5, 5)
#define SECOND_SOURCE(word) a64_field(word, 16, 5)
#define BIT(word, number) a64_field(word, number, 1)

static struct value number(int64_t value)
{
    return (struct value){.kind = SUM, .base = BASE_ZERO, .offset = value};
}

static struct value get(const struct code_path *path, unsigned index)
{
    return index == ZERO_REGISTER ? number(0) : path->registers[index];
}

static void put(struct code_path *path, unsigned index, struct value value)
{
    if (index != ZERO_REGISTER)
        path_set(path, index, value);
}

/* A load or store of one register. Only whole general ones are followed. */
static void transfer(struct code_path *path, unsigned index, struct value place, bool loads,
                     bool is_whole)
{
    if (loads)
        put(path, index, is_whole ? path_load(path, place) : (struct value){0});
    else
        path_store(path, place, is_whole ? get(path, index) : (struct value){0});
}

/* Returns the place of the access, and moves the base on if the instruction does so. */
static struct value place_of(struct code_path *path, uint32_t word, int64_t offset, unsigned mode)
{
    enum { AFTERWARDS = 1, BEFOREHAND = 3 };
    struct value base = path->registers[FIRST_SOURCE(word)];
    if (mode == AFTERWARDS || mode == BEFOREHAND)
        path_set(path, FIRST_SOURCE(word), value_plus(base, offset));
    return mode == AFTERWARDS ? base : value_plus(base, offset);
}

static void execute_pair(struct code_path *path, uint32_t word)
{
    bool is_vector = BIT(word, 26);
    unsigned kind = a64_field(word, 30, 2);
    int64_t size = INT64_C(4) << (is_vector ? kind : kind >> 1);
    struct value place =
        place_of(path, word, a64_signed_field(word, 15, 7) * size, a64_field(word, 23, 2));
    if (is_vector)
        return;
    transfer(path, DESTINATION(word), place, BIT(word, 22), size == WORD);
    transfer(path, a64_field(word, 10, 5), value_plus(place, size), BIT(word, 22), size == WORD);
}

static void execute_single(struct code_path *path, uint32_t word)
{
    unsigned scale = a64_field(word, 30, 2), operation = a64_field(word, 22, 2);
    bool is_atomic = !BIT(word, 24) && BIT(word, 21) && !a64_field(word, 10, 2);
    struct value place = {0};
    if (BIT(word, 24))
        place = place_of(path, word, (int64_t)a64_field(word, 10, 12) << scale, 0);
    else if (!BIT(word, 21))
        place = place_of(path, word, a64_signed_field(word, 12, 9), a64_field(word, 10, 2));
    bool is_prefetch = scale == 3 && operation == 2 && !is_atomic;
    if (!BIT(word, 26) && !is_prefetch)
        transfer(path, DESTINATION(word), place, operation || is_atomic, scale == 3);
}

static void execute_access(struct code_path *path, uint32_t word)
{
    if ((word & 0x3a000000) == 0x28000000)
        execute_pair(path, word);
    else if ((word & 0x3a000000) == 0x38000000)
        execute_single(path, word);
    else if ((word & 0xbe800000) == 0x0c800000) /* vectors of structures, which move the base */
        path_set(path, FIRST_SOURCE(word), (struct value){0});
    else if (!BIT(word, 26) && (BIT(word, 22) || (word & 0x3b000000) == 0x18000000))
        put(path, DESTINATION(word), (struct value){0});
}

/* An add or sub whose first source and destination may be SP. */
static void add(struct code_path *path, uint32_t word, struct value addend, unsigned shift)
{
    uint64_t amount = (uint64_t)addend.offset << shift;
    struct value sum = {0};
    if (BIT(word, 31) && addend.kind == SUM && addend.base == BASE_ZERO)
        sum = value_plus(path->registers[FIRST_SOURCE(word)], BIT(word, 30) ? -amount : amount);
    if (BIT(word, 31) && addend.kind == SUM && addend.base == BASE_ZERO && !amount)
        sum = path->registers[FIRST_SOURCE(word)]; /* a mov to or from SP */
    (BIT(word, 29) ? put : path_set)(path, DESTINATION(word), sum);
}

static void execute(struct code_path *path, uint32_t word)
{
    if ((word & 0x0a000000) == 0x08000000)
        execute_access(path, word);
    else if ((word & 0x1f800000) == 0x11000000) /* add or sub of a number */
        add(path, word, number(a64_field(word, 10, 12)), BIT(word, 22) * 12);
    else if ((word & 0x1fe00000) == 0x0b200000) /* of a register, as for a large frame */
        add(path, word, get(path, SECOND_SOURCE(word)), a64_field(word, 10, 3));
    else if ((word & 0xffe0ffe0) == 0xaa0003e0) /* mov of a register */
        put(path, DESTINATION(word), get(path, SECOND_SOURCE(word)));
    else if ((word & 0x7f800000) == 0x52800000) /* of a number */
        put(path, DESTINATION(word),
            number((uint64_t)a64_field(word, 5, 16) << 16 * a64_field(word, 21, 2)));
    else if ((word & 0x7f800000) == 0x12000000 || (word & 0xffa0f800) == 0x04205000)
        path_set(path, DESTINATION(word), (struct value){0}); /* and, addvl: they may align SP */
    else if ((word & 0x1fe00000) == 0x1a400000)
        return; /* ccmp has flags where others have their destination */
    else if ((word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000 ||
             (word & 0xfff00000) == 0xd5300000) /* other arithmetic, and mrs */
        put(path, DESTINATION(word), (struct value){0});
}

static enum turn run(struct code_path *path, struct cursor code, uint64_t *target)
{
    struct instruction instruction;
    if (!a64_decode(code.next, cursor_left(&code), path->address, &instruction))
        return TURN_DEAD_END;
    uint32_t word = a64_word(code.next, cursor_left(&code));
    path->address += instruction.length;
    *target = instruction.target;
    switch (instruction.flow) {
    case FLOW_JUMP_IF:
        return TURN_FORK;
    case FLOW_JUMP:
        if (!instruction.indirect)
            return TURN_JUMP;
        /* These two are set aside for linkers' stubs and tail calls. */
        return FIRST_SOURCE(word) == A64_IP0 || FIRST_SOURCE(word) == A64_IP1 ? TURN_RETURN
                                                                              : TURN_DEAD_END;
    case FLOW_CALL:
        path_pass_call(path);
        return TURN_CALL;
    case FLOW_RETURN:
        if (!BIT(word, 11)) /* retaa names no register */
            path->registers[A64_LR] = get(path, FIRST_SOURCE(word));
        return TURN_RETURN;
    case FLOW_SYSTEM:
        put(path, A64_X0, (struct value){0});
        return word == A64_SVC ? TURN_NONE : TURN_DEAD_END;
    default:
        execute(path, word);
        return TURN_NONE;
    }
}

/* stp or str with `[sp, #-n]!`, or sub sp, sp, #n */
static bool lowers_stack(uint32_t word)
{
    return (word & 0x3be003e0) == 0x29a003e0 || (word & 0x3bf00fe0) == 0x38100fe0 ||
           (word & 0xff8003ff) == 0xd10003ff;
}

/* The first instruction to lower SP in the straight run that ends before `address`, or 0. */
static uint64_t find_prologue(const struct code_stretch *stretch, uint64_t address)
{
    enum { LONGEST_PROLOGUE = 16 * A64_INSTRUCTION_SIZE };
    uint64_t start = 0;
    for (uint64_t at = address - A64_INSTRUCTION_SIZE;
         at >= stretch->start && address - at <= LONGEST_PROLOGUE; at -= A64_INSTRUCTION_SIZE) {
        uint32_t word = a64_word_at(stretch->file, at);
        struct cursor code = elf_file_bytes_at(stretch->file, at);
        struct instruction passed;
        if (!a64_decode(code.next, cursor_left(&code), at, &passed) || passed.flow != FLOW_NEXT)
            break;
        start = lowers_stack(word) ? at : start;
    }
    return start;
}

static uint64_t find_start(const struct code_stretch *stretch, uint64_t address)
{
    for (uint64_t at = address; address - at < FARTHEST_START; at -= A64_INSTRUCTION_SIZE)
        if (lowers_stack(a64_word_at(stretch->file, at - A64_INSTRUCTION_SIZE)))
            return find_prologue(stretch, at);
    return 0;
}

bool a64_analyse(const struct code_stretch *stretch, uint64_t address, bool is_return_address,
                 struct frame_row *row)
{
    return analyse_to_return(run, stretch, address, is_return_address, row) ||
           (is_return_address && stretch->may_tail_call &&
            analyse_from_start(run, stretch, find_start(stretch, address), address, row));
}

/* clang before 15 describes a frame only once its prologue is over, and until its function ends. */
void a64_correct_leaf_row(const struct code_stretch *function, uint64_t address,
                          struct frame_row *row)
{
    bool has_no_frame =
        row->cfa.kind == RECOVER_IS_REGISTER && row->cfa.base == A64_SP && !row->cfa.offset;
    struct frame_row exact;
    uint64_t start = has_no_frame ? find_prologue(function, address) : 0;
    if (analyse_epilogue(run, function, address, &exact) ||
        analyse_from_start(run, function, start, address, &exact))
        *row = exact;
}

/*
 * Compilers move SP once, in the prologue, unless the frame's size varies. An epilogue that takes
 * SP from the frame pointer shows that it does.
 */
uint64_t a64_frame_size(const struct code_stretch *function, uint64_t address)
{
    enum { LONGEST_FUNCTION = 1 << 20 };
    struct code_path path = {.arch = &arch_aarch64};
    uint64_t size = 0;
    for (path.address = function->start;
         path.address < MIN(function->end, function->start + LONGEST_FUNCTION);) {
        uint64_t at = path.address, target;
        struct cursor code = elf_file_bytes_at(function->file, at);
        if (cursor_left(&code) < A64_INSTRUCTION_SIZE)
            return 0;
        path.registers[A64_SP] = (struct value){.kind = SUM, .base = A64_SP};
        path.registers[A64_FP] = (struct value){.kind = SUM, .base = A64_FP};
        run(&path, code, &target);
        struct value sp = path.registers[A64_SP];
        if (sp.kind != SUM || sp.base != A64_SP)
            return 0;
        if (sp.offset < 0 && at < address)
            size -= sp.offset;
    }
    return size;
}

/* If the code returns or makes its link before it loads the frame pointer, that is the caller's. */
bool a64_find_frame_edge(struct cursor code, bool fp_is_sp UNUSED, struct frame_edge *edge)
{
    *edge = (struct frame_edge){0};
    struct code_path path = {.arch = &arch_aarch64,
                             .registers = {[A64_FP] = {.kind = SUM, .base = A64_FP},
                                           [A64_LR] = {.kind = SUM, .base = A64_LR},
                                           [A64_SP] = {.kind = SUM, .base = A64_SP}}};
    for (uint64_t target; cursor_left(&code) >= A64_INSTRUCTION_SIZE;
         cursor_bytes(&code, A64_INSTRUCTION_SIZE)) {
        enum turn turn = run(&path, code, &target);
        struct value fp = path.registers[A64_FP], link = path.registers[A64_LR];
        if (fp.kind != SUM || link.kind != SUM || link.base != A64_LR)
            return false;
        edge->makes_link = fp.base == A64_SP;
        if (edge->makes_link || turn == TURN_RETURN)
            return true;
        if (turn != TURN_NONE && turn != TURN_FORK)
            return false;
    }
    return false;
}
