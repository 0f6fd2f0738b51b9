#include "agent/memory/redirect.h"

#include <fcntl.h>

#include "agent/common/exports.h"
#include "agent/common/libc.h"
#include "arch/agent.h"

struct redirection {
    uint64_t from, to;
    int fd; /* of the process's memory, through which read-only pages can be written */
    bool has_failed;
};

const struct link_map *object_defining(const struct link_map *first, const char *name)
{
    for (const struct link_map *object = first; object; object = object->l_next) {
        struct page_checks pages = {0};
        struct exports exports = exports_of(&pages, object);
        if (object->l_ld != _DYNAMIC && exports_find(&exports, name))
            return object;
    }
    return NULL;
}

static void put_word(struct redirection *redirection, uint64_t address, uint64_t value)
{
    if (KERNEL(SYS_pwrite64, redirection->fd, &value, sizeof value, address) != sizeof value)
        redirection->has_failed = true;
}

static uint64_t value_of_tag(const Elf64_Dyn *dynamic, int64_t tag)
{
    while (dynamic->d_tag && dynamic->d_tag != tag)
        dynamic++;
    return dynamic->d_tag ? dynamic->d_un.d_val : 0;
}

static void rebind_table(struct redirection *redirection, uint64_t bias, uint64_t table,
                         size_t size)
{
    const Elf64_Rela *relocations = (const Elf64_Rela *)(table + (table < bias ? bias : 0));
    for (size_t i = 0; table && i < size / sizeof *relocations; i++) {
        uint64_t place = bias + relocations[i].r_offset;
        if (ELF64_R_SYM(relocations[i].r_info) && place % sizeof place == 0 &&
            *(uint64_t *)place == redirection->from)
            put_word(redirection, place, redirection->to);
    }
}

static int rebind_object(struct dl_phdr_info *object, size_t size __attribute__((unused)),
                         void *redirection)
{
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Dyn *dynamic =
            (const Elf64_Dyn *)(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);
        if (object->dlpi_phdr[i].p_type != PT_DYNAMIC || dynamic == _DYNAMIC)
            continue;
        /* Most are relative, and those come first. */
        uint64_t table = value_of_tag(dynamic, DT_RELA);
        size_t skipped = value_of_tag(dynamic, DT_RELACOUNT) * sizeof(Elf64_Rela);
        rebind_table(redirection, object->dlpi_addr, table ? table + skipped : 0,
                     value_of_tag(dynamic, DT_RELASZ) - skipped);
        rebind_table(redirection, object->dlpi_addr, value_of_tag(dynamic, DT_JMPREL),
                     value_of_tag(dynamic, DT_PLTRELSZ));
    }
    return 0;
}

static const Elf64_Sym *function_in(const struct link_map *object, const char *name)
{
    struct page_checks pages = {0};
    struct exports exports = exports_of(&pages, object);
    const Elf64_Sym *symbol = (const Elf64_Sym *)exports_find_entry(&exports, name);
    return symbol && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC ? symbol : NULL;
}

static int open_own_memory(void)
{
    return KERNEL(SYS_openat, AT_FDCWD, "/proc/thread-self/mem", O_WRONLY | O_CLOEXEC);
}

static bool rebind(const struct link_map *object, const struct hook *hook, bool is_undoing)
{
    const Elf64_Sym *symbol = function_in(object, hook->name);
    if (!symbol)
        return true;
    struct redirection redirection = {.from = object->l_addr + symbol->st_value,
                                      .to = (uint64_t)(is_undoing ? *hook->real : hook->stand_in)};
    if (is_undoing != (redirection.from == (uint64_t)hook->stand_in))
        return true;
    if (!is_undoing)
        *hook->real = (void *)redirection.from;
    redirection.fd = open_own_memory();
    /* For the calls that are bound later, and for libraries that are yet to be loaded. */
    put_word(&redirection, (uint64_t)&symbol->st_value, redirection.to - object->l_addr);
    dl_iterate_phdr(rebind_object, &redirection);
    KERNEL(SYS_close, redirection.fd);
    return !redirection.has_failed;
}

bool redirect(const struct link_map *object, const struct hook_list *hooks)
{
    for (const struct hook *hook = hooks->items; hook < hooks->items + hooks->count; hook++) {
        const struct link_map *owner = object ?: object_defining(libc_first_object(), hook->name);
        if (owner && !rebind(owner, hook, false))
            return false;
    }
    return true;
}

/* Only the definition that the hook itself calls, since a wrapper looks up the ones behind it. */
void redirect_lookups(const struct hook_list *hooks)
{
    struct redirection redirection = {.fd = open_own_memory()};
    for (const struct hook *hook = hooks->items; hook < hooks->items + hooks->count; hook++) {
        const struct link_map *owner = object_defining(libc_first_object(), hook->name);
        const Elf64_Sym *symbol = owner ? function_in(owner, hook->name) : NULL;
        if (symbol && owner->l_addr + symbol->st_value == (uint64_t)*hook->real)
            put_word(&redirection, (uint64_t)&symbol->st_value,
                     (uint64_t)hook->stand_in - owner->l_addr);
    }
    KERNEL(SYS_close, redirection.fd);
}

void redirect_undo(const struct link_map *object, const struct hook_list *hooks)
{
    for (const struct hook *hook = hooks->items; hook < hooks->items + hooks->count; hook++) {
        const struct link_map *owner = object ?: object_defining(libc_first_object(), hook->name);
        if (owner)
            rebind(owner, hook, true);
    }
}
