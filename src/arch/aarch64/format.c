/* Prints instructions with Capstone, which is loaded on demand since that takes milliseconds. */
#include <capstone/capstone.h>
#include <inttypes.h>
#include <pthread.h>

#include "arch/aarch64/code.h"
#include "base/text.h"
#include "sys/library.h"

#define QUOTED(text) #text
#define LIBRARY_NAME(version) "libcapstone.so." QUOTED(version)
#define LIBRARY_FUNCTIONS(X) X(cs_open) X(cs_disasm) X(cs_free)

static struct {
    LIBRARY_FUNCTIONS(LIBRARY_POINTER)
    csh disassembler;
} library;

static void load(void)
{
#ifdef CAPSTONE_IS_LINKED
#define TAKE_LINKED(name) library.name = name;
    LIBRARY_FUNCTIONS(TAKE_LINKED)
#else
    void *handle = dlopen(LIBRARY_NAME(CS_API_MAJOR), RTLD_NOW);
    if (!(handle LIBRARY_FUNCTIONS(AND_LIBRARY_FINDS)))
        return;
#endif
    library.cs_open(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, &library.disassembler);
}

struct error *a64_prepare_format(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return library.disassembler ? NULL
                                : error_new("AArch64 instructions are printed by %s, which is "
                                            "missing; install Capstone",
                                            LIBRARY_NAME(CS_API_MAJOR));
}

/* Nearly every function has some of these, which Capstone knows only from version 5. */
static const char *name_of_guard(uint32_t word)
{
    static const struct {
        uint32_t word;
        const char *text;
    } guards[] = {
        {0xd503233f, "paciasp"}, {0xd503237f, "pacibsp"}, {0xd50323bf, "autiasp"},
        {0xd50323ff, "autibsp"}, {0xd65f0bff, "retaa"},   {0xd65f0fff, "retab"},
        {0xd503245f, "bti c"},   {0xd503249f, "bti j"},   {0xd50324df, "bti jc"},
    };
    for (size_t i = 0; i < COUNT_OF(guards); i++)
        if (guards[i].word == word)
            return guards[i].text;
    return NULL;
}

/* Capstone puts a # before an address, too. */
static void add_operands(struct buffer *out, const cs_insn *instruction)
{
    struct instruction decoded;
    a64_decode(instruction->bytes, instruction->size, instruction->address, &decoded);
    bool has_address =
        decoded.target || decoded.operand || text_equals(instruction->mnemonic, "adrp");
    const char *text = instruction->op_str, *mark = has_address ? strrchr(text, '#') : NULL;
    buffer_printf(out, "%.*s%s", mark ? (int)(mark - text) : 0, text, mark ? mark + 1 : text);
}

void a64_format(struct buffer *out, const void *code, size_t size, uint64_t address,
                enum assembly_syntax syntax UNUSED)
{
    uint32_t word = a64_word(code, size);
    const char *guard = name_of_guard(word);
    cs_insn *instruction;
    if (guard) {
        buffer_add_string(out, guard);
    } else if (library.cs_disasm(library.disassembler, code, size, address, 1, &instruction)) {
        buffer_printf(out, *instruction->op_str ? "%-6s " : "%s", instruction->mnemonic);
        add_operands(out, instruction);
        library.cs_free(instruction, 1);
    } else {
        buffer_printf(out, ".inst  0x%08" PRIx32, word);
    }
}
