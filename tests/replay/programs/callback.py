"""Waits under a generator that a built-in's callback runs. The truth is the interpreter's own."""

import os
import sys

stack = []


def follow(frame, event, argument):
    if event == "call":
        stack.append(frame)
    elif event == "c_call":
        stack.append(argument)
    elif stack:
        stack.pop()


def tell_and_wait():
    sys.setprofile(None)
    callers = stack[-3::-1]
    # os.read() is about to be called, four lines down.
    print("...", "posix.read:0", f"tell_and_wait:{sys._getframe().f_lineno + 4}", sep="\n")
    for caller in callers:
        print(describe(caller))
    print("...\ncomplete\nready", os.getpid(), flush=True)
    os.read(0, 1)


def describe(caller):
    if callable(caller):
        return f"<native>\n{caller.__name__}:0"
    return f"{caller.f_code.co_name}:{caller.f_lineno}"


def produce():
    yield tell_and_wait()


def key(item):
    return next(produce())


def main():
    sorted([1], key=key)


stack.append(sys._getframe())
sys.setprofile(follow)
main()
