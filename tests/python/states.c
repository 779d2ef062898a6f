/*
 * What a server that embeds Python does with thread states, for python_states.py to call with the
 * lock held. It declares what it uses, so that one build serves every version.
 */
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

void *Py_NewInterpreter(void);
void *PyThreadState_Get(void);
void *PyThreadState_GetInterpreter(void *state);
void *PyThreadState_New(void *interpreter);
void *PyThreadState_Swap(void *state);
void PyEval_RestoreThread(void *state);
void *PyEval_SaveThread(void);
int PyRun_SimpleStringFlags(const char *source, void *flags);

void *new_interpreter(void);
void run_in(void *state, const char *source);
void lend(void *state, const char *source);
void evict_and_wake(char *address, int pipe);

struct loan {
    void *state;
    const char *source;
};

void *new_interpreter(void)
{
    void *own = PyThreadState_Get(), *made = Py_NewInterpreter();

    PyThreadState_Swap(own);
    return made;
}

void run_in(void *state, const char *source)
{
    void *own = PyThreadState_Swap(state);

    if (PyRun_SimpleStringFlags(source, NULL) < 0)
        abort();
    PyThreadState_Swap(own);
}

static void *run_loan(void *argument)
{
    const struct loan *loan = argument;

    PyEval_RestoreThread(loan->state);
    if (PyRun_SimpleStringFlags(loan->source, NULL) < 0)
        abort();
    PyEval_SaveThread();
    /* As a server's idle thread, it has a state and no frames. */
    for (;;)
        pause();
}

/* Makes a state in the interpreter of `state`, and has a new thread run it. Call once. */
void lend(void *state, const char *source)
{
    static struct loan loan;
    pthread_t thread;

    loan = (struct loan){PyThreadState_New(PyThreadState_GetInterpreter(state)), source};
    pthread_create(&thread, NULL, run_loan, &loan);
}

/* As if swapped out: a file with the same bytes takes the page's place, and isn't touched. */
void evict_and_wake(char *address, int pipe)
{
    long size = sysconf(_SC_PAGESIZE);
    char *page = address - (size_t)address % size;
    int file = memfd_create("page", 0);

    if (write(file, page, size) != size ||
        mmap(page, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED, file, 0) != page ||
        write(pipe, "", 1) != 1)
        abort();
    usleep(50000);
}
