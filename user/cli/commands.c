/* The table of commands. */
#include "cli/cli.h"
#include "cli/options.h"
#include "store/rows.h"

#include <string.h>

#define EXAMPLES(...)                            \
    .examples = (const struct command_example[]) \
    {                                            \
        __VA_ARGS__, {0}                         \
    }

const struct command commands[] = {
    {"record", RECORD, command_record, WORDS_COMMAND,
     "record where threads spend their time (needs root)",
     "[TARGET] [OPTION]... [-- COMMAND [ARG]...]",
     "Records where threads spend their time, on and off the CPU, and prints a summary. A .dwell "
     "file holds everything, whatever the view.",
     EXAMPLES({"sudo dwell record -- python3 app.py", "a command, and all that it starts"},
              {"sudo dwell record -p 1234 -d 10 -o r.dwell -o r.html", "a running process"},
              {"sudo dwell record -d 30 --hide-idle -o system.collapsed", "the whole system"})},

    {"report", REPORT, command_report, WORDS_RECORDINGS, "summarise or export a recording",
     "[RECORDING]... [VIEW] [-f FORMAT] [-o FILE]...",
     "Summarises or exports a recording (" STORE_DEFAULT_PATH " by default). Several recordings, "
     "or a folder of them, are merged. It also reads collapsed stacks, perf script text, pprof, "
     "speedscope and pstats, with - for standard input. It needs no root.",
     EXAMPLES({"dwell report", "summarise " STORE_DEFAULT_PATH},
              {"dwell report --mode off-cpu --hide-idle", "where working threads waited"},
              {"dwell report -t 1234 --from 2 --to 3.5", "one thread, for a second and a half"},
              {"dwell report r.dwell -o r.speedscope.json", "a timeline, for speedscope"},
              {"dwell report r.dwell --symbols debug/ -o named.dwell", "add names afterwards"},
              {"dwell report --python -o r.pstats", "for pstats or SnakeViz"},
              {"perf script | dwell report - -o perf.html", "another profiler's output"},
              {"dwell report -f collapsed | flamegraph.pl > r.svg", "for another tool"})},

    {"top", TOP, command_top, WORDS_COMMAND, "watch threads and functions live (needs root)",
     "[TARGET] [OPTION]... [-- COMMAND [ARG]...]",
     "Shows where threads spend their time, refreshed each second. Press h for the keys, and w to "
     "save a recording. When not on a terminal, it prints a plain snapshot each second.",
     EXAMPLES({"sudo dwell top --hide-idle", "all that runs on this machine"},
              {"sudo dwell top -p 1234 --mode off-cpu", "what a process waits for"},
              {"sudo dwell top --python -- python3 app.py", "a command; q ends it too"},
              {"sudo dwell top -p 1234 -n 5 >top.txt", "five snapshots"})},

    {"dump", DUMP, command_dump, WORDS_COMMAND, "print every thread's stack now (needs root)",
     "[TARGET] [OPTION]... [-- COMMAND [ARG]...]",
     "Prints what each thread is doing or waiting on, without stopping it. Threads with equal "
     "stacks "
     "are shown as one. It names a lock's owner where the lock says, and reports deadlocks.",
     EXAMPLES({"sudo dwell dump -p 1234", "where a process is stuck"},
              {"sudo dwell dump -p 1234 --python", "its Python frames alone"},
              {"sudo dwell dump -d 5 -- ./server", "a command, five seconds in"})},

    {"diff", DIFF, command_diff, WORDS_RECORDINGS,
     "show what gained or lost time between two recordings",
     "BEFORE AFTER [VIEW] [-f FORMAT] [-o FILE]...",
     "Shows which functions and paths gained or lost on-CPU and off-CPU time, and which changes "
     "are within the noise. The view applies to both recordings. It needs no root.",
     EXAMPLES({"dwell diff old.dwell new.dwell", "the same work, before and after"},
              {"dwell diff -n monday.dwell friday.dwell", "a server, for different lengths"},
              {"dwell diff history --before 10:00..10:05 --after -5m..", "two windows"},
              {"dwell diff old.dwell new.dwell -o diff.html", "a differential flame graph"},
              {"dwell diff old.dwell new.dwell --mode cpu", "on-CPU time alone"})},

    {"monitor", MONITOR, command_monitor, WORDS_COMMAND,
     "record until stopped, into a folder of rotating recordings",
     "[TARGET] --dir DIR [--listen ADDR:PORT (--token-file FILE | --no-auth)]",
     "Records until stopped into a folder of rotating recordings, which 'dwell report DIR' reads.",
     EXAMPLES({"sudo dwell monitor --dir history --keep 6h", "keep the last six hours"},
              {"dwell report history --from -5m", "look at the last five minutes"})},

    {"check", CHECK, command_check, WORDS_NONE, "say what this kernel and user can do", "",
     "Says what this kernel and user can do, which hook dwell will use, and how to mend what is "
     "missing. It loads the BPF programs to try them, and records nothing. The exit status is 0 if "
     "recording will work, and 1 if not.",
     EXAMPLES({"sudo dwell check", "see what works"},
              {"sudo dwell check >/dev/null && echo ready", "in a script"})},
    {0},
};

const struct command *command_named(const char *name)
{
    for (const struct command *command = commands; command->name; command++)
        if (strcmp(name, command->name) == 0)
            return command;
    return NULL;
}
