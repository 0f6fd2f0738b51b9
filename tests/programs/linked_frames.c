/* Stacks that only their frame pointers lead through. Build it with them, as 64 or 32 bits. */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* The tests build this with GCC. */
#if __has_attribute(optimize)
#define UNLINKED __attribute__((optimize("omit-frame-pointer")))
#else
#define UNLINKED
#endif
#define APART __attribute__((noinline))
#if defined(__x86_64__)
#define SPOIL_FRAME_POINTER() __asm__ volatile("xor %%ebp, %%ebp" : : : "rbp")
#else
#define SPOIL_FRAME_POINTER()
#endif

enum { BIG = 1200000, DEPTH = 1500, ROUNDS = 2000000 };

static volatile int sink;

static APART int has_time(void)
{
    return clock() < CLOCKS_PER_SEC / 10;
}

static APART void burn(void)
{
    do
        for (int i = 0; i < ROUNDS; i++)
            sink++;
    while (has_time());
}

static APART void big_frame(void (*leaf)(void))
{
    volatile char room[BIG];
    room[0] = 1;
    leaf();
    sink += room[0];
}

static APART void *in_thread(void *result)
{
    big_frame(burn);
    return result;
}

static APART void descend(int depth)
{
    volatile char room[800];
    room[0] = 1;
    if (depth)
        descend(depth - 1);
    else
        burn();
    sink += room[0];
}

/* As a library's function does, it keeps no frame pointer and has other use for the register. */
static APART UNLINKED void unlinked_burn(void)
{
    do {
        SPOIL_FRAME_POINTER();
        for (int i = 0; i < ROUNDS; i++)
            sink++;
    } while (has_time());
}

/* It leaves the register alone, so the chain passes over its caller. */
static APART UNLINKED void unlinked_big_frame(void)
{
    volatile char room[BIG];
    room[0] = 1;
    burn();
    sink += room[0];
}

static APART void passed_over(void)
{
    volatile char room[256];
    room[0] = 1;
    unlinked_big_frame();
    sink += room[0];
}

/* Damages its own link, which lies beyond any copy of the stack. */
static APART void corrupt(const char *how)
{
    static uintptr_t elsewhere[2];
    volatile uintptr_t *link = __builtin_frame_address(0);
    uintptr_t next = link[0];
    elsewhere[0] = (uintptr_t)link;
    elsewhere[1] = (uintptr_t)&sink;
    link[0] = strcmp(how, "loop") == 0   ? (uintptr_t)link
              : strcmp(how, "data") == 0 ? (uintptr_t)elsewhere
                                         : 0x1234568;
    big_frame(burn);
    link[0] = next;
}

/* Its size is not known, so nothing but the damaged link leads on from it. */
static APART void above_damage(const char *how)
{
    volatile char *room = __builtin_alloca(strlen(how));
    room[0] = 1;
    corrupt(how);
    sink += room[0];
}

/* It never returns, and jumps through a table, so its code does not show where its caller is. */
static APART void dispatch(void)
{
    static void *const places[] = {&&work, &&stop};
work:
    for (int i = 0; i < ROUNDS; i++)
        sink++;
    goto *places[!has_time()];
stop:
    exit(0);
}

static APART void enter_dispatch(void)
{
    dispatch();
}

static APART void read_clock(void)
{
    while (has_time())
        continue;
}

int main(int count, char **arguments)
{
    const char *scene = count > 1 ? arguments[1] : "";
    pthread_t thread;
    if (strcmp(scene, "big") == 0)
        big_frame(burn);
    else if (strcmp(scene, "thread") == 0 && pthread_create(&thread, NULL, in_thread, NULL) == 0)
        pthread_join(thread, NULL);
    else if (strcmp(scene, "deep") == 0)
        descend(DEPTH - 1);
    else if (strcmp(scene, "unlinked") == 0)
        big_frame(unlinked_burn);
    else if (strcmp(scene, "passed_over") == 0)
        passed_over();
    else if (strcmp(scene, "dispatch") == 0)
        enter_dispatch();
    else if (strcmp(scene, "clock") == 0)
        read_clock();
    else if (strcmp(scene, "small") == 0)
        descend(1);
    else if (strcmp(scene, "none") != 0)
        above_damage(scene);
    return 0;
}
