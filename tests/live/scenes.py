"""Made-up recordings for the tests of the page and the viewers' formats."""

import random

from synthetic import CPU, RUNQUEUE, SLEEP, UNINTERRUPTIBLE, Builder

HOSTILE = (
    "</script><script>alert(1)</script>",
    "<!--<script>",
    '"><img src=x onerror=alert(1)>',
    "]]></text></svg><script>alert(1)</script>",
    "a&amp;b \\u0041 %s 日本語 😀",
)
HOLDS_GIL = 2

# Between them, every view option that changes what server() shows.
VIEWS = (
    ("--lines",),
    ("--mode", "cpu", "--no-gc"),
    ("--mode", "off-cpu", "--wakers"),
    ("--mode", "gil"),
    ("-p", "100", "--by", "thread"),
    ("-t", "101", "--by", "none"),
    ("--comm", "^w", "--no-kernel"),
    ("--from", "0.5", "--to", "-0.75"),
    ("--hide-idle", "--python"),
    ("--native",),
)

SERVE = ("/srv/app.py", 10, "serve")
PARSE = ("/srv/app.py", 20, "parse")
NAP = ("main", "nap", "do_nanosleep_[k]", "schedule_[k]")
LOCK = ("start_thread", "take_lock", "futex_lock_pi_[k]", "schedule_[k]")


def server(path, **meta):
    """Four seconds of three threads that work and one that never wakes.

    main    0-1 parse, 1-3 nap, 3-3.5 walk > walk > walk, 3.5-4 <GC>
    worker  0-1 take_lock until main wakes it, 1-1.25 queued, 1.25-2 hash, 2-4 load
    idler   0-4 nap
    """
    builder = Builder(path)
    main = builder.thread(100, "server", 100, "main")
    worker = builder.thread(100, "server", 101, "worker")
    idler = builder.thread(200, "cron", 200, "idler")

    def run(thread, ticks, frames):
        for _ in range(ticks):
            builder.spend(thread, 0.01, frames)

    run(main, 100, ("main", SERVE, PARSE, "memcpy"))
    builder.spend(main, 2, NAP, SLEEP)
    run(main, 50, ("main", "walk", "walk", "walk"))
    run(main, 50, ("main", SERVE, "<GC>"))
    builder.spend(worker, 1, LOCK, SLEEP)
    builder.spend(worker, 0.25, LOCK, RUNQUEUE)
    run(worker, 75, ("start_thread", "hash", "memcpy"))
    builder.spend(worker, 2, ("start_thread", "load", "io_schedule_[k]"), UNINTERRUPTIBLE)
    builder.spend(idler, 4, NAP, SLEEP)

    waker = builder.stack(("[woken by main]", "main", "release_lock"))
    change = builder.db.execute
    change(
        "UPDATE sample SET waker = ?, waker_thread = ? WHERE thread = ? AND state = ?",
        (waker, main, worker, SLEEP),
    )
    change("UPDATE sample SET flags = ? WHERE thread = ? AND time_ns < 1e9", (HOLDS_GIL, main))
    change("UPDATE ledger SET switches = 0 WHERE thread = ?", (idler,))
    return builder.finish(target="a server", wakers=1, **meta)


def hostile(path):
    builder = Builder(path)
    for tid, name in enumerate(HOSTILE, 1):
        builder.spend(builder.thread(tid, name, tid, name), 1, ("main", f"f{name}"))
    builder.spend(builder.thread(9, "odd", 9, "odd"), 1, ("main", "not XML: \ufffe \x1b[31m"))
    return builder.finish(target=HOSTILE[0], host=HOSTILE[2])


def deep(path, depth):
    """A second at the bottom of a recursion, and a millisecond at every level of it."""
    builder = Builder(path)
    thread = builder.thread(1, "deep", 1, "deep")
    function = builder.intern("function", 0, 0, 1, 0, "descend", "")
    stack = builder.stack(["main"])
    for level in range(depth):
        stack = builder.intern("stack", stack, function, 0)
        builder.insert("sample", thread, CPU, level * 10**6, 10**6, 0, stack, 0, 0)
    builder.insert("ledger", thread, 0, depth * 10**6, 0, 0, 0, 1)
    builder.ends[thread] = depth * 10**6
    builder.spend(thread, 1, ("main", *["descend"] * depth, "bottom"))
    return builder.finish()


def crowd(path, threads, samples, stacks):
    """Threads that go from one random stack and state to another, as a busy server's do.

    Short events are sampled, as in a real recording, so weights overlap each other and the waits.
    """
    chance = random.Random(5)
    builder = Builder(path)
    paths = [("start_thread", "serve")]
    while len(paths) < stacks:
        caller = chance.choice(paths)[: chance.randrange(8, 30)]
        paths.append((*caller, *(f"function_{chance.randrange(2000)}" for _ in range(4))))
    ids = [builder.stack(frames) for frames in paths]
    tick = 10_101_010
    for tid in range(1, threads + 1):
        thread = builder.thread(1, "crowd", tid, f"worker {tid}")
        now, rows, spent = 0, [], [0, 0, 0, 0]
        for _ in range(samples // threads):
            state = chance.choices(range(4), (5, 1, 4, 0.2))[0]
            measured = state == SLEEP and chance.random() < 0.5
            length = chance.randrange(tick, 4 * tick) if measured else chance.randrange(2 * tick)
            stack = ids[int(stacks * chance.random() ** 4)]
            rows.append((thread, state, now, length if measured else tick, measured, stack))
            now += length
            spent[state] += length
        builder.db.executemany("INSERT INTO sample VALUES (?, ?, ?, ?, ?, ?, 0, 0, 0, 0)", rows)
        builder.insert("ledger", thread, 0, *spent, len(rows))
        builder.ends[thread] = now
    return builder.finish(target="a crowd")
