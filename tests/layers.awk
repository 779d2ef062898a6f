# Usage: awk -f tests/layers.awk user/FOLDER/FILE.c...
# Checks that includes point one way along the pipeline, and that only cli/ prints or exits.

function stage(name, earlier) {
    may_include[name] = " " name " base " earlier " "
}

function complain(text) {
    printf "%s:%d: %s; see tests/layers.awk\n", FILENAME, FNR, text
    failed = 1
}

BEGIN {
    stage("base", "")
    stage("capture", "")
    stage("process", "capture")
    stage("unwind", "capture process")
    stage("symbols", "capture process unwind")
    stage("runtimes", "capture process unwind symbols")
    stage("store", "")
    stage("record", "capture process unwind symbols runtimes store")
    # These read a recording, so they know nothing of the machine. Only profile/ knows the store.
    stage("profile", "store")
    stage("page", "profile")
    stage("export", "profile page")
    stage("diff", "profile page export")
    # These record and read at once.
    stage("top", "capture store record profile export")
    stage("monitor", "capture store record profile export")
    stage("cli", "capture symbols store record profile export diff top monitor")
}

FNR == 1 {
    count = split(FILENAME, parts, "/")
    folder = parts[2]
    # A runtime includes its own files as "NAME/FILE", and no other runtime's.
    own = count > 3 ? parts[3] : ""
    if (!(folder in may_include))
        complain(folder "/ has no place in the pipeline")
}

# Any stage may ask the table, whose hooks lead back down the pipeline.
/^#include "[^"]*\// && $2 != "\"runtimes/runtime.h\"" {
    split($2, parts, /["\/]/)
    if (parts[2] != own && !index(may_include[folder], " " parts[2] " "))
        complain(folder "/ may not include " parts[2] "/")
}

/^#include <sqlite3/ && folder != "store" {
    complain("only store/ knows SQLite")
}

# A forked child may _exit().
folder != "cli" && !/^ *\/?\*/ &&
    /[ !](v?printf|puts|putchar|perror|errx?|warnx?|exit)\(|stderr|STDERR_FILENO/ {
    complain("only cli/ prints or exits")
}

END {
    exit failed
}
