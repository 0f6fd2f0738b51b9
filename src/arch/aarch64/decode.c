/* Decodes the flow of control. Each kind of instruction is known by a few fixed bits. */
#include <endian.h>

#include "arch/aarch64/code.h"

uint32_t a64_word(const void *code, size_t size)
{
    uint32_t word = 0;
    if (size >= sizeof word)
        memcpy(&word, code, sizeof word);
    return le32toh(word);
}

uint32_t a64_word_at(const struct elf_file *file, uint64_t address)
{
    struct cursor code = elf_file_bytes_at(file, address);
    return a64_word(code.next, cursor_left(&code));
}

static int64_t split_offset(uint32_t word)
{
    return a64_signed_field(word, 5, 19) * 4 + a64_field(word, 29, 2);
}

bool a64_is_page_address(uint32_t word, uint64_t address, uint64_t *page)
{
    enum { PAGE = 4096 }; /* whatever the size of the machine's pages */
    *page = address - address % PAGE + split_offset(word) * PAGE;
    return (word & 0x9f000000) == 0x90000000;
}

/* br, blr and ret, with or without authentication. */
static enum flow flow_through_register(uint32_t word)
{
    static const uint8_t flows[] = {FLOW_JUMP,   FLOW_CALL,   FLOW_RETURN, FLOW_SYSTEM,
                                    FLOW_SYSTEM, FLOW_SYSTEM, FLOW_SYSTEM, FLOW_SYSTEM};
    return flows[a64_field(word, 21, 3)];
}

bool a64_decode(const void *code, size_t size, uint64_t address, struct instruction *instruction)
{
    uint32_t word = a64_word(code, size);
    *instruction = (struct instruction){.length = MAX(MIN(size, A64_INSTRUCTION_SIZE), 1)};
    uint64_t near = address + a64_signed_field(word, 5, 19) * A64_INSTRUCTION_SIZE;
    if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
        instruction->flow = word >> 31 ? FLOW_CALL : FLOW_JUMP;
        instruction->target = address + a64_signed_field(word, 0, 26) * A64_INSTRUCTION_SIZE;
    } else if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) {
        instruction->flow = FLOW_JUMP_IF; /* b.cond, cbz, cbnz */
        instruction->target = near;
    } else if ((word & 0x7e000000) == 0x36000000) { /* tbz, tbnz */
        instruction->flow = FLOW_JUMP_IF;
        instruction->target = address + a64_signed_field(word, 5, 14) * A64_INSTRUCTION_SIZE;
    } else if ((word & 0xfe000000) == 0xd6000000) {
        instruction->flow = flow_through_register(word);
        instruction->indirect = instruction->flow == FLOW_JUMP || instruction->flow == FLOW_CALL;
    } else if ((word & 0xff000000) == 0xd4000000 || word >> 16 == 0) { /* svc, brk; udf */
        instruction->flow = FLOW_SYSTEM;
    } else if ((word & 0x9f000000) == 0x10000000) { /* adr */
        instruction->operand = address + split_offset(word);
    } else if ((word & 0x3b000000) == 0x18000000) { /* ldr of a literal */
        instruction->operand = near;
    }
    return size >= A64_INSTRUCTION_SIZE;
}
