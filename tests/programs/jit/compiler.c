/*
 * A JIT compiler that reuses and moves its memory. The loop of each phase lies at an offset of its
 * own in the page, so a sample's address shows which name it must have.
 *
 *     compiler dump|unflushed|map|map-at-exit|map-and-cut-dump FOLDER
 *
 * The last phase runs on until the input ends.
 */
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { SIZE = 0x400, PHASE_SIZE = 0x100, LOAD = 0, MOVE = 1, LINES = 2 };

extern const char loop_start[] __asm__("__start_loop"), loop_end[] __asm__("__stop_loop");

__attribute__((section("loop"), used)) static void count_down(void)
{
    for (volatile int left = 100000; left; left--)
        continue;
}

static FILE *out;
static char *code;

static void put(const void *data, size_t size)
{
    fwrite(data, 1, size, out);
}

static void put_record(uint32_t type, size_t size)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    put((uint32_t[]){type, 16 + size}, 8);
    put((uint64_t[]){now.tv_sec * 1000000000ULL + now.tv_nsec}, 8);
}

static void put_function(const char *name)
{
    uint64_t start = (uintptr_t)code;
    put_record(LINES, 16 + SIZE / PHASE_SIZE * (16 + sizeof "/made.src"));
    put((uint64_t[]){start, SIZE / PHASE_SIZE}, 16);
    for (uint64_t phase = 0; phase < SIZE / PHASE_SIZE; phase++) {
        put((uint64_t[]){start + phase * PHASE_SIZE}, 8);
        put((uint32_t[]){10 + phase, 0}, 8);
        put("/made.src", sizeof "/made.src");
    }
    put_record(LOAD, 40 + strlen(name) + 1 + SIZE);
    put((uint64_t[]){0, start, start, SIZE, 0}, 40);
    put(name, strlen(name) + 1);
    put(code, SIZE);
}

static void run(size_t offset, int is_last)
{
    char *start = memcpy(code + offset, loop_start, loop_end - loop_start);
    __builtin___clear_cache(start, start + (loop_end - loop_start));
    __builtin___clear_cache(start, start + PHASE_SIZE);
    clock_t end = clock() + CLOCKS_PER_SEC / 6;
    while (clock() < end || (is_last && !poll(&(struct pollfd){.events = POLLIN}, 1, 0)))
        ((void (*)(void))start)();
    usleep(100000); /* a file's time can be a tick early */
}

static void start_dump(void)
{
    if (mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(out), 0) == MAP_FAILED)
        exit(1);
    put((uint32_t[10]){0x4A695444, 1, 40}, 40);
}

static void leave_cut_dump(void)
{
    out = fopen("jit-1.dump", "w+");
    start_dump();
    put_record(LOAD, SIZE);
    fclose(out);
}

static void run_with_dump(int is_flushed)
{
    if (is_flushed)
        setvbuf(out, NULL, _IONBF, 0);
    start_dump();
    put_function("first");
    run(0, 0);
    put_function("second");
    run(PHASE_SIZE, 0);
    put_record(MOVE, 48);
    put((uint64_t[]){0, 0, (uintptr_t)code, (uintptr_t)code + SIZE, SIZE, 0}, 48);
    put_function("third");
    run(SIZE + 2 * PHASE_SIZE, 0);
    run(3UL * PHASE_SIZE, 1);
}

static void put_line(const char *name)
{
    fprintf(out, "%lx %x %s\n", (long)code, SIZE, name);
    fflush(out);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    char path[4096];
    int has_map = !strncmp(argv[1], "map", 3);
    snprintf(path, sizeof path, has_map ? "%s/perf-%d.map" : "%s/jit-%d.dump", argv[2], getpid());
    printf("ready %s\n", path);
    fflush(stdout);
    code = mmap(NULL, 2UL * SIZE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
                -1, 0);
    if (!strcmp(argv[1], "map-and-cut-dump"))
        leave_cut_dump();
    int is_late = !strcmp(argv[1], "map-at-exit");
    if (is_late)
        run(0, 1);
    out = fopen(path, "w+");
    if (!out)
        return 1;
    if (has_map)
        put_line("first");
    else
        run_with_dump(!strcmp(argv[1], "dump"));
    if (has_map && !is_late) {
        run(0, 0);
        put_line("second");
        run(PHASE_SIZE, 1);
    }
    return fclose(out);
}
