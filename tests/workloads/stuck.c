/*
 * Threads that wait for each other. It prints each one's name and id, then "ready", and ends with
 * its input. Its argument is a folder for files to lock.
 */
#include "lives.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/prctl.h>

static pthread_mutex_t accounts = PTHREAD_MUTEX_INITIALIZER, journal = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;
static pthread_barrier_t holding;

static void introduce(const char *name)
{
    prctl(PR_SET_NAME, name);
    printf("%s %d\n", name, gettid());
    require(fflush(stdout) == 0, "stdout");
}

FRAME static void *take_both(void *first)
{
    introduce(first == &accounts ? "forwards" : "backwards");
    pthread_mutex_lock(first);
    pthread_barrier_wait(&holding);
    pthread_mutex_lock(first == &accounts ? &journal : &accounts);
    return NULL;
}

FRAME static void *write_table(void *unused)
{
    introduce("writer");
    pthread_rwlock_wrlock(&table);
    pthread_barrier_wait(&holding);
    for (;;)
        burn_ns(SECOND);
    return unused;
}

FRAME static void *read_table(void *unused)
{
    introduce("reader");
    pthread_barrier_wait(&holding);
    pthread_rwlock_rdlock(&table);
    return unused;
}

FRAME static void lock_files(const char *first, const char *second, int tell, int hear)
{
    char byte;

    if (fork() != 0)
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    introduce(first);
    require(flock(open(first, O_CREAT | O_RDWR, 0600), LOCK_EX) == 0, "flock");
    require(write(tell, "", 1) == 1 && read(hear, &byte, 1) == 1, "pipe");
    flock(open(second, O_RDWR), LOCK_EX);
    _exit(0);
}

int main(int argc, char **argv)
{
    int there[2], back[2];

    require(argc == 2 && chdir(argv[1]) == 0 && pipe(there) == 0 && pipe(back) == 0, "set-up");
    lock_files("left", "right", there[1], back[0]);
    lock_files("right", "left", back[1], there[0]);
    pthread_barrier_init(&holding, NULL, 7);
    start_thread(take_both, &accounts);
    start_thread(take_both, &journal);
    start_thread(write_table, NULL);
    for (int i = 0; i < 3; i++)
        start_thread(read_table, NULL);
    pthread_barrier_wait(&holding);
    meet_test();
    return 0;
}
