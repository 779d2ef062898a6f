"""asyncio tasks that wait in known places, timed by their own clocks.

Usage: async_tasks.py SCENE COUNT SECONDS [uvloop]. Each scene is a function below.
"""

import asyncio
import collections
import contextlib
import random
import socket
import sys
import threading
import time
from collections.abc import AsyncIterator, Iterator

clocks: "collections.Counter[str]" = collections.Counter()
clocks_lock = threading.Lock()


@contextlib.contextmanager
def timed(name: str) -> Iterator[None]:
    start = time.monotonic_ns()
    yield
    with clocks_lock:
        clocks[name] += time.monotonic_ns() - start


def about(seconds: float) -> float:
    return seconds * random.uniform(0.5, 1.5)


async def on_timer(seconds: float) -> None:
    with timed("on_timer"):
        await asyncio.sleep(seconds)


async def on_queue(seconds: float) -> None:
    queue: asyncio.Queue[int] = asyncio.Queue()
    asyncio.get_running_loop().call_later(seconds, queue.put_nowait, 1)
    with timed("on_queue"):
        await queue.get()


async def on_lock(seconds: float) -> AsyncIterator[None]:
    lock = asyncio.Lock()
    await lock.acquire()
    asyncio.get_running_loop().call_later(seconds, lock.release)
    with timed("on_lock"):
        await lock.acquire()
    yield


async def on_network(seconds: float) -> None:
    ours, theirs = socket.socketpair()
    reader, writer = await asyncio.open_connection(sock=ours)
    asyncio.get_running_loop().call_later(seconds, theirs.close)
    with timed("on_network"):
        await reader.read(1)
    writer.close()


def compute(seconds: float) -> int:
    turns, end = 0, time.thread_time() + seconds
    while time.thread_time() < end:
        turns += sum(range(100)) > 0
    return turns


async def worker(seconds: float, unit: float) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        await on_timer(about(3 * unit))
        await on_queue(about(2 * unit))
        async for _ in on_lock(about(unit)):
            pass


async def sites(count: int, seconds: float) -> None:
    """Tasks that each wait in every way in turn."""
    unit = 0.01 + count * 3e-5
    await asyncio.gather(on_network(seconds), *(worker(seconds, unit) for _ in range(count)))


async def request() -> None:
    """With fixed times, all would keep in step, and a census's readings would be worth only one."""
    await on_queue(random.uniform(0, 0.003))
    await on_timer(random.uniform(0, 0.007))


async def spawner(end: float) -> None:
    while time.monotonic() < end:
        await asyncio.ensure_future(request())


async def brief(count: int, seconds: float) -> None:
    """Tasks that live for 5 ms, `count` at a time."""
    await asyncio.gather(*(spawner(time.monotonic() + seconds) for _ in range(count)))


async def loops(count: int, seconds: float) -> None:
    """A loop on each of `count` threads."""
    threads = [
        threading.Thread(target=asyncio.run, args=(on_timer(seconds),)) for _ in range(count)
    ]
    for thread in threads:
        thread.start()
    await on_queue(seconds)
    for thread in threads:
        thread.join()


async def leaf(seconds: float) -> None:
    await asyncio.sleep(seconds / 2)
    compute(0.1)
    await asyncio.sleep(seconds / 2 + 1)


async def by_gather(seconds: float) -> None:
    await asyncio.gather(leaf(seconds), asyncio.sleep(0))


async def by_wait_for(seconds: float) -> None:
    await asyncio.wait_for(asyncio.ensure_future(leaf(seconds)), 60)


async def by_shield(seconds: float) -> None:
    await asyncio.shield(leaf(seconds))


async def by_wait(seconds: float) -> None:
    await asyncio.wait([asyncio.create_task(leaf(seconds), name="job-17")])


async def by_group(seconds: float) -> None:
    if hasattr(asyncio, "TaskGroup"):
        async with asyncio.TaskGroup() as group:
            group.create_task(leaf(seconds))


async def chains(_count: int, seconds: float) -> None:
    """A task that is awaited in each way."""
    ways = by_gather, by_wait_for, by_shield, by_wait, by_group
    await asyncio.gather(*(way(seconds) for way in ways))


def blocking_call() -> None:
    with timed("blocking_call"):
        time.sleep(0.06)


def long_computation() -> None:
    compute(0.2)


def long_callback() -> None:
    compute(0.2)


def short_computation() -> None:
    compute(0.002)


async def polite(count: int) -> None:
    for _ in range(count):
        short_computation()
        await asyncio.sleep(0)


async def stalls(count: int, _seconds: float) -> None:
    """Holds the loop up `count` times in each way, and then keeps it busy without doing so."""
    for _ in range(count):
        blocking_call()
        await asyncio.sleep(0.03)
        long_computation()
        await asyncio.sleep(0.03)
    await polite(150)
    loop = asyncio.get_running_loop()
    for callback in [short_computation] * 150 + [long_callback]:
        loop.call_soon(callback)
    await asyncio.sleep(0.03)


async def idle(count: int, seconds: float) -> None:
    """Suspended tasks, and one that for each line computes, and prints the time of a turn."""
    parked = [asyncio.ensure_future(asyncio.sleep(3600)) for _ in range(count)]
    await asyncio.sleep(0)
    print("ready", flush=True)
    while parked and sys.stdin.readline():
        start = time.monotonic()
        turns = compute(seconds)
        print((time.monotonic() - start) / turns, flush=True)


async def serve(_count: int, seconds: float) -> None:
    """aiohttp, on a loopback port that it prints."""
    from aiohttp import web

    async def handle(_request: web.Request) -> web.Response:
        await on_timer(about(0.006))
        await on_queue(about(0.003))
        return web.Response(text="hello")

    application = web.Application()
    application.router.add_get("/", handle)
    runner = web.AppRunner(application, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    print("{}:{}".format(*runner.addresses[0]), flush=True)
    await asyncio.sleep(seconds)
    await runner.cleanup()


async def main() -> None:
    await asyncio.sleep(0.3)
    await globals()[sys.argv[1]](int(sys.argv[2]), float(sys.argv[3]))


if "uvloop" in sys.argv:
    import uvloop

    uvloop.run(main())
else:
    asyncio.run(main())
for name, ns in clocks.items():
    print("time", name, ns)
