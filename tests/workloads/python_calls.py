"""Calls between Python and C, for every version from 3.9.

`routes` reaches rest() by each way that one Python function can call another. `builtins` keeps each
of many C callables busy from a function of its own, and `truth` prints what cProfile calls them.
"""

import collections
import cProfile
import functools
import hashlib
import json
import math
import operator
import pstats
import re
import struct
import sys
import time
import zlib

seconds = 0


def rest(*args, **options):
    if seconds:
        time.sleep(seconds)
    return ""


def generator():
    yield rest()


def delegate():
    yield from generator()


async def coroutine():
    rest()


async def awaits():
    await coroutine()


class Thing:
    def __init__(self, rests=False):
        if rests:
            rest()

    def method(self):
        rest()

    def __add__(self, other):
        rest()

    def __getitem__(self, key):
        rest()

    @property
    def attribute(self):
        rest()


THING = Thing()
BOUND = THING.method
ROUTES = {
    "function": "rest()",
    "keywords": "rest(a=1)",
    "stars": "rest(*(1, 2), **{'a': 1})",
    "method": "THING.method()",
    "bound": "BOUND()",
    "loop": "for _ in generator(): pass",
    "delegate": "for _ in delegate(): pass",
    "awaits": "next(awaits().__await__(), None)",
    "sorted": "sorted([1], key=rest)",
    "next": "next(generator())",
    "list": "list(generator())",
    "map": "list(map(rest, [1]))",
    "max": "max([1], key=rest)",
    "reduce": "functools.reduce(rest, [1, 2])",
    "sub": "re.compile('a').sub(rest, 'a')",
    "operator": "THING + 1",
    "item": "THING[0]",
    "property": "THING.attribute",
    "init": "Thing(True)",
}

TEXT = "lorem ipsum dolor sit amet " * 2000
DATA = TEXT.encode()
WORDS = TEXT.split()
NUMBERS = [(i * 7919) % 10007 / 3 for i in range(10000)]
PATTERN = re.compile(r"\w+m")
QUOTED = json.dumps(TEXT)
PACKED = zlib.compress(DATA)
QUEUE = collections.deque(WORDS)
BUILTINS = {
    "sorted": "sorted(NUMBERS)",
    "findall": "PATTERN.findall(TEXT)",
    "compress": "zlib.compress(DATA)",
    "decompress": "zlib.decompress(PACKED)",
    "scanstring": "json.decoder.scanstring(QUOTED, 1)",
    "sha": "hashlib.sha256(DATA)",
    "fsum": "math.fsum(NUMBERS)",
    "sum": "sum(NUMBERS)",
    "max": "max(NUMBERS)",
    "min": "min(NUMBERS)",
    "repr": "repr(WORDS)",
    "join": "' '.join(WORDS)",
    "split": "TEXT.split()",
    "title": "TEXT.title()",
    "replace": "TEXT.replace('m', 'nn')",
    "hex": "DATA.hex()",
    "count": "WORDS.count('none')",
    "copy": "WORDS.copy()",
    "fromkeys": "dict.fromkeys(WORDS)",
    "queue": "QUEUE.count('none')",
    "countOf": "operator.countOf(WORDS, 'none')",
    "unpack": "struct.unpack('10000h', DATA[:20000])",
    # These share the work of list.extend, set.update and the like, but are calls of no method.
    "list": "list(QUEUE)",
    "set": "set(WORDS)",
    "slice": "WORDS[:]",
    "contains": "'none' in WORDS",
}
assert all((functools, hashlib, math, operator, struct))


def define(prefix, statements):
    for name, statement in statements.items():
        exec(f"def {prefix}_{name}():\n {statement}", globals())
    return [globals()[f"{prefix}_{name}"] for name in statements]


def routes():
    global seconds
    functions = define("via", ROUTES)
    # The interpreter takes other paths once it has specialised the code.
    for seconds in [0] * 200 + [0.02]:  # noqa: B007 - rest() reads it
        for function in functions:
            function()


def builtins():
    for function in define("in", BUILTINS):
        end = time.thread_time() + 0.025
        while time.thread_time() < end:
            function()


def truth():
    found = {}
    for function in define("in", BUILTINS):
        with cProfile.Profile() as profile:
            function()
        found[function.__name__] = [
            name
            for (_, _, name), row in pstats.Stats(profile).stats.items()
            if any(caller[2] == function.__name__ for caller in row[4])
        ]
    print(json.dumps(found))


if __name__ == "__main__":
    for case in sys.argv[1:]:
        globals()[case]()
