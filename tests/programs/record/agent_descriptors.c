/* agent_descriptors dup2|reopen|stdio|fork: counts on its descriptors' numbers while threads start.
 */
#define _GNU_SOURCE
#include <assert.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { THREADS = 400, FIRST_FREE = 3 };

static volatile int is_done;

/* Long enough to be given a perf clock. */
static void *work(void *unused)
{
    struct timespec used = {0};
    while (used.tv_nsec < 500000)
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return NULL;
}

static void *start_threads(void *unused)
{
    for (int i = 0; i < THREADS; i++) {
        pthread_t thread;
        assert(pthread_create(&thread, NULL, work, NULL) == 0);
        pthread_join(thread, NULL);
    }
    is_done = 1;
    return NULL;
}

static void assert_untouched(int fd)
{
    for (int i = 0; i < 20; i++)
        assert((fcntl(fd, F_GETFL) & (O_ACCMODE | O_ASYNC)) == O_RDONLY);
}

int main(int count, char **arguments)
{
    pthread_t starter;
    close(0);
    assert(open("/dev/null", O_RDONLY) == 0);
    closefrom(FIRST_FREE);
    pthread_create(&starter, NULL, start_threads, NULL);
    for (FILE *input = stdin; !is_done;) {
        if (strcmp(arguments[1], "dup2") == 0) {
            assert(dup2(0, FIRST_FREE) == FIRST_FREE);
            assert_untouched(FIRST_FREE);
            assert(close(FIRST_FREE) == 0);
        } else if (strcmp(arguments[1], "fork") == 0) {
            if (fork() == 0)
                _exit(fcntl(FIRST_FREE, F_GETFL) >= 0);
            int status = 1;
            assert(wait(&status) > 0 && status == 0);
        } else if (strcmp(arguments[1], "stdio") == 0) {
            assert(fclose(input) == 0);
            assert(fileno(input = fopen("/dev/null", "r")) == 0);
        } else {
            assert(close(0) == 0);
            assert(open("/dev/null", O_RDONLY) == 0);
        }
    }
}
