/*
 * A JIT compiler that keeps replacing one function. Each line of input says how often, and is
 * answered after a last function, at a new address, has run.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { SLOT = 16, NAME_LENGTH = 4000 };

/* dec %rdi; jnz back; ret */
#ifdef __aarch64__
static const unsigned count_down[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
#else
static const unsigned char count_down[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
#endif

int main(void)
{
    char text[64];
    snprintf(text, sizeof text, "/tmp/perf-%d.map", getpid());
    char *path = strdup(text);
    FILE *map = fopen(path, "w");
    char *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!map || code == MAP_FAILED)
        exit(1);
    puts("ready");
    for (char *last = code + SLOT; !fflush(stdout) && fgets(text, sizeof text, stdin);
         last += SLOT) {
        int count = atoi(text);
        for (int i = 0; i < count; i++)
            fprintf(map, "%lx %x replaced_%0*d\n", (long)code, SLOT, NAME_LENGTH, i);
        fprintf(map, "%lx %x last_of_%d\n", (long)last, SLOT, count);
        fflush(map);
        memcpy(last, count_down, sizeof count_down);
        __builtin___clear_cache((char *)last, (char *)last + sizeof count_down);
        for (clock_t end = clock() + CLOCKS_PER_SEC / 2; clock() < end;)
            ((void (*)(long))last)(1000000);
        puts("done");
    }
    unlink(path);
    free(path);
    return fclose(map);
}
