# Usage: awk -f tests/layers.awk user/FOLDER/FILE bpf/FILE include/FILE...
# Checks that includes point one way along the pipeline, that only cli/ prints or exits, and that
# only a runtime's own folder and its row of a table name it.

function stage(name, earlier) {
    may_include[name] = " " name " base " earlier " "
}

function complain(text) {
    printf "%s:%d: %s; see tests/layers.awk\n", FILENAME, FNR, text
    failed = 1
}

function names_a_runtime(code) {
    gsub(/\/\*.*(\*\/|$)|^ *\*( .*|\/|$)/, "", code)
    code = tolower(code)
    return code ~ ("(^|[^a-z])(" RUNTIMES ")([^a-z]|$)") || code ~ /go_[a-z]+[(;]|go\/|pclntab/
}

BEGIN {
    RUNTIMES = "c?python|pypy|greenlet|gevent|golang|goroutines?|hotspot|jvm|java|v8|nodejs|ruby|" \
        "php|julia|dotnet|erlang|perl|lua"
    stage("base", "")
    stage("package", "")
    stage("capture", "")
    stage("process", "capture")
    stage("unwind", "capture process")
    stage("symbols", "capture process unwind")
    stage("runtimes", "capture process unwind symbols")
    stage("store", "")
    stage("import", "store")
    stage("record", "capture process unwind symbols runtimes store")
    # These read a recording, so they know nothing of the machine. Only profile/ knows the store.
    stage("profile", "store")
    stage("page", "profile")
    stage("export", "profile page")
    stage("diff", "profile page export")
    # These record and read at once.
    stage("top", "capture store record profile export")
    stage("dump", "process profile export")
    stage("monitor", "capture store record profile export")
    stage("cli", "capture symbols store import record profile export diff top dump monitor")
}

FNR == 1 {
    count = split(FILENAME, parts, "/")
    folder = parts[2]
    # A runtime includes its own files as "NAME/FILE", and no other runtime's.
    own = count > 3 ? parts[3] : ""
    is_stage = parts[1] == "user" && FILENAME ~ /\.[ch]$/
    if (is_stage && !(folder in may_include))
        complain(folder "/ has no place in the pipeline")
    may_name = folder == "runtimes" && (own || parts[3] ~ /^(table\.c|(walker|stack)_table\.h)$/)
}

# Options and formats that are called after a language may say so, and comments may give examples.
!may_name && names_a_runtime($0) && !(folder == "cli" && /"|OPTION_/) && !/pstats/ {
    complain("only a runtime's folder and its row may name it")
}

!is_stage {
    next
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
