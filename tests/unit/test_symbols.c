#include "unit.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fs/file.h"
#include "object/demangle.h"
#include "object/elf_symbols.h"
#include "symbols/address_space.h"

static void assert_demangles(const char *name, const char *expected)
{
    SCOPED(buffer_deinit) struct buffer text = {0};
    demangle(&text, name);
    assert_string_equal(buffer_string(&text), expected);
}

UNIT_TEST(symbols_demangle)
{
    assert_demangles("_ZNSt6vectorIiSaIiEE9push_backERKi",
                     "std::vector<int, std::allocator<int> >::push_back");
    assert_demangles("_Znwm@plt", "operator new@plt");
    assert_demangles("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write");
    assert_demangles("_RNvNtCs1234_5crate6module4work", "crate::module::work");
    assert_demangles("_Z", "_Z");
    assert_demangles("main", "main");
}

UNIT_TEST(symbols_lose_only_clone_suffixes)
{
    static const char *const cases[][2] = {
        {"run.cold", "run"},
        {"run.part.0.isra.12.cold", "run"},
        {"runtime.clone", "runtime.clone"},
        {"main.part", "main.part"},
        {"run.lto_priv.3", "run"},
        {"run.llvm.1234567", "run"},
        {"memcpy@@GLIBC_2.14", "memcpy"},
        {"main.part.Run", "main.part.Run"},
        {"helper.1", "helper.1"},
        {".cold", ".cold"},
        {"read@plt", "read@plt"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(length_without_clone_suffix(cases[i][0]), strlen(cases[i][1]));
}

UNIT_TEST(symbols_choose_among_aliases_as_perf_does)
{
    static const struct symbol symbols[] = {
        {.start = 0x10, .size = 8, .name = "weak_and_long", .binding = STB_WEAK},
        {.start = 0x10, .size = 8, .name = "local", .binding = STB_LOCAL},
        {.start = 0x20, .size = 8, .name = "local_one", .binding = STB_LOCAL},
        {.start = 0x20, .size = 8, .name = "global", .binding = STB_GLOBAL},
        {.start = 0x30, .size = 8, .name = "__underscored", .binding = STB_GLOBAL},
        {.start = 0x30, .size = 8, .name = "plain", .binding = STB_GLOBAL},
        {.start = 0x40, .size = 8, .name = "short", .binding = STB_GLOBAL},
        {.start = 0x40, .size = 8, .name = "lengthy", .binding = STB_GLOBAL},
        {.start = 0x50, .size = 0, .name = "first", .binding = STB_GLOBAL},
        {.start = 0x50, .size = 0, .name = "last", .binding = STB_LOCAL},
        {.start = 0x60, .size = 0x30, .name = "outer", .binding = STB_GLOBAL},
        {.start = 0x70, .size = 8, .name = "inner", .binding = STB_LOCAL},
    };
    SCOPED(symbol_table_deinit) struct symbol_table table = {0};
    vec_append(&table.symbols, symbols, COUNT_OF(symbols));
    symbol_table_finish(&table);
    static const char *const expected[] = {"local", "global", "plain", "lengthy",
                                           "last",  "outer",  "inner", "outer"};
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        assert_string_equal(symbol_table_find(&table, 0x14 + 0x10 * i)->name, expected[i]);
    assert_null(symbol_table_find(&table, 0x18));
    assert_null(symbol_table_find(&table, 0x90));
}

UNIT_TEST(symbols_are_sorted_by_every_bit_and_aliases_keep_their_order)
{
    enum { BITS = 63, STRIDE = 29 };
    SCOPED(symbol_table_deinit) struct symbol_table table = {0};
    for (unsigned i = 0; i < 2 * BITS; i++)
        vec_push(&table.symbols, (struct symbol){.start = UINT64_C(1) << i * STRIDE % BITS,
                                                 .name = i < BITS ? "first" : "last"});
    symbol_table_finish(&table);
    assert_int_equal(table.symbols.count, BITS);
    for (unsigned bit = 0; bit < BITS; bit++) {
        assert_int_equal(table.symbols.items[bit].start, UINT64_C(1) << bit);
        assert_string_equal(table.symbols.items[bit].name, "last");
    }
}

static void table_deinit(struct process_table *table)
{
    process_table_deinit(table);
    binary_store_destroy(table->store);
}

static struct binary *map_file(struct process_table *table, const char *path, uint64_t start,
                               uint64_t end)
{
    struct stat status = {0};
    stat(path, &status);
    return process_table_map(table, &(struct mapping_description){.pid = 1,
                                                                  .start = start,
                                                                  .end = end,
                                                                  .path = path,
                                                                  .inode = status.st_ino,
                                                                  .executable = true});
}

UNIT_TEST(symbols_mappings_replace_what_they_overlap)
{
    SCOPED(table_deinit)
    struct process_table table = {.store = binary_store_create(&(struct binary_store_options){0})};
    struct binary *old = map_file(&table, "/missing/old", 0x1000, 0x9000);
    process_table_fork(&table, 1, 2);
    struct binary *new = map_file(&table, "/missing/new", 0x3000, 0x4000);
    const struct address_space *space = process_table_space(&table, 1);
    assert_ptr_equal(address_space_find(space, 0x2fff)->binary, old);
    assert_ptr_equal(address_space_find(space, 0x3000)->binary, new);
    assert_int_equal(mapping_offset(address_space_find(space, 0x4000), 0x4000), 0x3000);
    assert_null(address_space_find(space, 0x9000));
    assert_ptr_equal(address_space_find(process_table_space(&table, 2), 0x3000)->binary, old);
    assert_int_not_equal(space->version, process_table_space(&table, 2)->version);
    assert_ptr_equal(map_file(&table, "/missing/new", 0x2000, 0xa000), new);
    assert_int_equal(space->mappings.count, 2);
    process_table_exec(&table, 1);
    assert_null(address_space_find(space, 0x2000));
}

UNIT_TEST(symbols_embedded_in_a_recording_need_no_file)
{
    SCOPED(table_deinit)
    struct process_table table = {.store = binary_store_create(&(struct binary_store_options){0})};
    struct binary *binary = map_file(&table, "/missing/app", 0x1000, 0x9000);
    binary_add_embedded(binary,
                        &(struct binary_function){
                            .offset = 0x110, .size = 0x10, .address = 0x400110, .name = "inner"});
    binary_add_embedded(binary,
                        &(struct binary_function){
                            .offset = 0x100, .size = 0x100, .address = 0x400100, .name = "outer"});
    binary_add_embedded(
        binary,
        &(struct binary_function){.offset = 0x200, .size = 0x10, .address = 0x400200, .name = ""});
    struct binary_function found;
    assert_true(binary_function_at(binary, 0x115, &found));
    assert_string_equal(found.name, "inner");
    assert_true(binary_symbol_at(binary, 0x150, &found));
    assert_string_equal(found.name, "outer");
    assert_true(binary_function_at(binary, 0x205, &found));
    assert_false(binary_symbol_at(binary, 0x205, &found));
    uint64_t address;
    assert_true(binary_address_of(binary, 0x205, &address));
    assert_int_equal(address, 0x400205);
}

/* Returns the descriptor of a new file that holds the vDSO. */
static int write_small_binary(char *path_template)
{
    SCOPED(elf_file_scoped) struct elf_file *vdso = elf_file_open_vdso();
    int fd = mkstemp(path_template);
    /* No process maps it, so root reads it with the rights of nobody. */
    assert_int_equal(fchmod(fd, 0644), 0);
    assert_int_equal(write_all(fd, vdso->image, vdso->size), 0);
    return fd;
}

UNIT_TEST(symbols_of_a_running_file_outlast_it_and_are_read_once)
{
    SCOPED(table_deinit)
    struct process_table table = {
        .store = binary_store_create(&(struct binary_store_options){.is_live = true})};
    char path[] = "/tmp/corecut-unit-XXXXXX";
    close(write_small_binary(path));
    struct binary *first = map_file(&table, path, 0x1000, 0x3000);
    struct binary *by_id = binary_store_get(
        table.store, &(struct mapping_description){.path = path, .build_id = first->build_id});
    struct binary *other = binary_store_get(
        table.store, &(struct mapping_description){.path = path, .build_id = {1, {7}}});
    unlink(path);
    assert_ptr_equal(by_id, first);
    assert_null(binary_file(other));
    assert_true(binary_symbols(first)->symbols.count > 0);
}

UNIT_TEST(symbols_of_a_file_that_shrinks_raise_no_signal)
{
    char path[] = "/tmp/corecut-unit-XXXXXX";
    SCOPED_FD int fd = write_small_binary(path);
    SCOPED(elf_file_scoped) struct elf_file *file = NULL;
    assert_succeeds(elf_file_open(path, &file));
    unlink(path);
    struct symbol symbol;
    assert_true(elf_find_symbol(file, "__vdso_time", &symbol));
    assert_int_equal(ftruncate(fd, 0), 0);
    assert_false(elf_find_symbol(file, "__vdso_time", &symbol));
}

UNIT_TEST(symbols_of_files_that_nothing_maps_are_given_up_in_the_end)
{
    SCOPED(table_deinit)
    struct process_table table = {
        .store = binary_store_create(&(struct binary_store_options){.is_live = true})};
    struct mapping_description program = {
        .pid = 2, .start = 0x1000, .end = 0x2000, .path = "/proc/self/exe"};
    struct binary *running = process_table_map(&table, &program);
    struct binary *ended = map_file(&table, "/bin/sh", 0x1000, 0x2000);
    process_table_remove(&table, 1);
    assert_false(process_table_close_unmapped(&table));
    assert_non_null(binary_file(ended));
    for (int32_t pid = 3; !process_table_close_unmapped(&table); pid++)
        binary_store_get(table.store, &(struct mapping_description){pid, .executable = true});
    assert_null(binary_file(ended));
    assert_non_null(binary_file(running));
    assert_non_null(binary_file(map_file(&table, "/bin/sh", 0x1000, 0x2000)));
}
