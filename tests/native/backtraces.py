"""For gdb: stops the program now and then, and prints the stopped thread's real frames as JSON."""

import json
import os
import random
import signal
import threading
import time

import gdb


def frames():
    frame = gdb.newest_frame()
    while frame:
        if frame.type() in (gdb.NORMAL_FRAME, gdb.SIGTRAMP_FRAME):
            path = gdb.solib_name(frame.pc()) or gdb.current_progspace().filename
            yield os.path.basename(os.path.realpath(path)), frame.name()
        frame = frame.older()


random.seed(1)
gdb.execute("set backtrace past-main on")
gdb.execute("handle SIGUSR1 stop noprint nopass")
gdb.execute("handle SIGUSR1 stop")
for _ in range(int(os.environ["STOPS"])):
    stop = (gdb.selected_inferior().pid, signal.SIGUSR1)
    threading.Timer(random.uniform(0.01, 0.03), os.kill, stop).start()
    gdb.execute("continue")
    print("stack", json.dumps(list(frames())))
    # Long enough for the stop to be a measured wait.
    time.sleep(0.02)
