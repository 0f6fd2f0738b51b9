/*
 * forked_libraries HOW LIBRARY...: loads the libraries, works in the last one's `left`, and forks a
 * child that does the same. HOW is keep, or one of these:
 *   replace   right.so is renamed over the library's file before the fork
 *   swap      the child loads right.so in its place
 *   reload    the child loads the same name again, from the folder `other`
 *   unforked  the parent does that itself
 */
#include <dlfcn.h>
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

static void child(void *library, const char *next_path)
{
    if (next_path) {
        dlclose(library);
        library = dlopen(next_path, RTLD_NOW);
    }
    work(library, next_path ? "right" : "left");
}

int main(int count, char **arguments)
{
    void *library = NULL;
    for (int i = 2; i < count; i++)
        library = dlopen(arguments[i], RTLD_NOW);
    work(library, "left");
    const char *how = arguments[1];
    const char *next_path = NULL;
    if (strcmp(how, "replace") == 0)
        rename("right.so", arguments[count - 1]);
    else if (strcmp(how, "swap") == 0)
        next_path = "./right.so";
    else if (strcmp(how, "keep") != 0 && chdir("other") == 0)
        next_path = arguments[count - 1];
    if (strcmp(how, "unforked") == 0 || fork() == 0)
        child(library, next_path);
    wait(NULL);
}
