#include "base/family.h"

#include "base/clock.h"
#include "base/macros.h"

#include <pthread.h>
#include <string.h>

static struct {
    pthread_mutex_t lock;
    pid_t pids[12]; /* 0 for a free place */
    bool shares_memory[12];
    int64_t ended_cpu_ns;
} family = {.lock = PTHREAD_MUTEX_INITIALIZER};

int64_t process_cpu_ns(pid_t pid)
{
    clockid_t clock;

    return pid && clock_getcpuclockid(pid, &clock) == 0 ? clock_ns(clock) : 0;
}

static void count(pid_t pid, bool counted, bool shares_memory)
{
    pthread_mutex_lock(&family.lock);
    for (size_t i = 0; i < COUNT_OF(family.pids); i++) {
        if (family.pids[i] == (counted ? 0 : pid)) {
            family.ended_cpu_ns += process_cpu_ns(family.pids[i]);
            family.pids[i] = counted ? pid : 0;
            family.shares_memory[i] = shares_memory;
            break;
        }
    }
    pthread_mutex_unlock(&family.lock);
}

void child_count(pid_t pid, bool counted)
{
    count(pid, counted, false);
}

void child_count_sharer(pid_t pid, bool counted)
{
    count(pid, counted, true);
}

static int64_t add_up(int64_t (*measure)(pid_t), const int64_t *ended, bool with_sharers)
{
    int64_t total = measure(getpid());

    pthread_mutex_lock(&family.lock);
    total += *ended;
    for (size_t i = 0; i < COUNT_OF(family.pids); i++)
        if (family.pids[i] && (with_sharers || !family.shares_memory[i]))
            total += measure(family.pids[i]);
    pthread_mutex_unlock(&family.lock);
    return total;
}

int64_t own_cpu_ns(void)
{
    return add_up(process_cpu_ns, &family.ended_cpu_ns, true);
}

static int64_t resident_bytes(pid_t pid)
{
    char text[128];

    (void)snprintf(text, sizeof(text), "/proc/%d/statm", pid);

    CLEANUP(fclose_p) FILE *file = fopen(text, "re");
    const char *second = file && fgets(text, sizeof(text), file) ? strchr(text, ' ') : NULL;
    return second ? strtoll(second, NULL, 10) * getpagesize() : 0;
}

int64_t own_resident_bytes(void)
{
    return add_up(resident_bytes, &(int64_t){0}, false);
}
