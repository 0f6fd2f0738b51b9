#include "unwind/outer/memory.h"

void outer_memory_deinit(struct outer_memory *memory)
{
    vec_deinit(&memory->links);
}

static struct stack_copy take_copy(struct cursor *capture, struct stack_extent extent)
{
    const void *bytes = cursor_bytes(capture, extent.size);
    return (struct stack_copy){
        .address = extent.address, .bytes = bytes, .size = bytes ? extent.size : 0};
}

static void sort_links(struct outer_memory *memory)
{
    for (size_t i = 1; i < memory->links.count; i++) {
        if (memory->links.items[i].address < memory->links.items[i - 1].address) {
            vec_sort(&memory->links, compare_u64);
            return;
        }
    }
}

void outer_memory_load(struct outer_memory *memory, struct cursor capture)
{
    memory->go_stack.size = memory->tail.size = memory->links.count = memory->goroutine_pc = 0;
    memory->is_kernels_chain = false;
    struct outer_header header;
    if (cursor_left(&capture) < sizeof header)
        return;
    memcpy(&header, cursor_bytes(&capture, sizeof header), sizeof header);
    memory->goroutine_pc = header.goroutine_pc;
    memory->goroutine_link = header.goroutine_link;
    memory->go_stack = take_copy(&capture, header.go_stack);
    const struct frame_link *links = cursor_array(&capture, header.link_count, sizeof *links);
    if (links)
        vec_append(&memory->links, links, header.link_count);
    memory->tail = take_copy(&capture, header.tail);
    sort_links(memory);
}

void outer_memory_load_chain(struct outer_memory *memory, const struct arch *arch,
                             const struct stack_copy *stack, uint64_t frame_pointer,
                             const uint64_t *return_addresses, size_t count)
{
    outer_memory_load(memory, (struct cursor){0});
    memory->is_kernels_chain = true;
    size_t size = arch->word_size;
    size_t at = 0;
    for (uint64_t next = 0, found = 0;
         at < count && stack_copy_read(stack, frame_pointer, &next, size) &&
         stack_copy_read(stack, frame_pointer + size, &found, size);
         frame_pointer = next)
        if ((uint32_t)found != (uint32_t)return_addresses[at++]) /* the rest may be a signature */
            return;
    /* They lie so far apart that a rule which goes by SP finds none of them by chance. */
    uint64_t spacing = size == sizeof(uint64_t) ? UINT64_C(1) << 32 : 32 << 10;
    uint64_t next = size == sizeof(uint64_t) ? UINT64_C(1) << 60 : 0;
    for (; at < count; at++, frame_pointer = next) {
        next += spacing;
        struct frame_link link = {.address = frame_pointer};
        memcpy(link.words, &next, size);
        memcpy((char *)link.words + size, &return_addresses[at], size);
        vec_push(&memory->links, link);
    }
    sort_links(memory);
}

bool outer_memory_read(const struct outer_memory *memory, uint64_t address, void *value,
                       size_t size)
{
    if (stack_copy_read(&memory->go_stack, address, value, size) ||
        stack_copy_read(&memory->tail, address, value, size))
        return true;
    size_t after = vec_index_after(&memory->links, address, address);
    if (!after)
        return false;
    const struct frame_link *link = &memory->links.items[after - 1];
    struct stack_copy words = {
        .address = link->address, .bytes = link->words, .size = sizeof link->words};
    return stack_copy_read(&words, address, value, size);
}
