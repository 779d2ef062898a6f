"""A thread for each way to wait in Python. Prints each one's name and id."""

import concurrent.futures
import queue
import threading
import time

WAIT = 0.4
held = threading.Lock()
held.acquire()


def join():
    thread = threading.Thread(target=time.sleep, args=(WAIT,))
    thread.start()
    thread.join()


def empty_queue():
    try:
        queue.Queue().get(timeout=WAIT)
    except queue.Empty:
        return


def run(name, wait):
    print(f"thread {name} {threading.get_native_id()}\n", end="")
    wait()


def take_lock():
    held.acquire(timeout=WAIT)


waits = {
    "lock": take_lock,
    "condition:event": lambda: threading.Event().wait(WAIT),
    "condition:queue": empty_queue,
    "join": join,
    "timer": lambda: time.sleep(WAIT),
}
threads = [threading.Thread(target=run, args=each) for each in waits.items()]
idle, busy = (concurrent.futures.ThreadPoolExecutor(1) for _ in range(2))
idle.submit(run, "condition:pool", lambda: None).result()
busy.submit(run, "lock:in-a-pool", take_lock)
busy.shutdown(wait=False)
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
