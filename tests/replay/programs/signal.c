/* Waits in a signal's handler, under a callback from the C library. The truth is backtrace()'s. */
#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void tell_and_wait(int number)
{
    void *callers[32];
    /* raise() interrupts nothing. */
    /* NOLINTBEGIN(bugprone-signal-handler,cert-msc54-cpp,cert-sig30-c) */
    int count = backtrace(callers, 32);

    puts("...");
    for (int i = 1; i < count; i++)
        printf("%p\n", callers[i]);
    printf("complete\nready %d\n", getpid());
    (void)fflush(stdout);
    exit(getchar() == number);
    /* NOLINTEND(bugprone-signal-handler,cert-msc54-cpp,cert-sig30-c) */
}

static int compare(const void *a, const void *b)
{
    return raise(SIGUSR1) + (a < b);
}

int main(void)
{
    char pair[2] = {0};

    (void)signal(SIGUSR1, tell_and_wait);
    qsort(pair, sizeof(pair), 1, compare);
    return 1;
}
