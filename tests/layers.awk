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
    stage("python", "capture process unwind")
    stage("symbols", "capture process unwind")
    stage("store", "")
    stage("record", "capture process unwind python symbols store")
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
    folder = parts[count - 1]
    if (!(folder in may_include))
        complain(folder "/ has no place in the pipeline")
}

/^#include "[^"]*\// {
    split($2, parts, /["\/]/)
    if (!index(may_include[folder], " " parts[2] " "))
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
