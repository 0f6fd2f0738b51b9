/*
 * forked_libraries keep|swap|replace LIBRARY...: loads the libraries, works in the last one's
 * `left`, and forks a child that does the same. With swap, the child loads right.so in place of
 * that library. With replace, right.so is renamed over its file before the fork.
 */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void work(void *library, const char *name)
{
    for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 5;)
        ((void (*)(void))dlsym(library, name))();
}

static void child(void *library, bool swaps)
{
    if (swaps) {
        dlclose(library);
        library = dlopen("./right.so", RTLD_NOW);
    }
    work(library, swaps ? "right" : "left");
}

int main(int count, char **arguments)
{
    void *library = NULL;
    for (int i = 2; i < count; i++)
        library = dlopen(arguments[i], RTLD_NOW);
    work(library, "left");
    if (strcmp(arguments[1], "replace") == 0)
        rename("right.so", arguments[count - 1]);
    if (fork() == 0)
        child(library, strcmp(arguments[1], "swap") == 0);
    wait(NULL);
}
