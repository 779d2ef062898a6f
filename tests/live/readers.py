"""Reads each format that holds call paths back into rig.Stacks, sharing no code with dwell."""

import gzip
import json
import pstats
import re
from collections import defaultdict
from xml.etree import ElementTree

from rig import Stacks


def read_collapsed(recording, *view):
    return recording.stacks(*view)


def speedscope_timelines(recording, *view):
    """For each profile's name, its (stack, seconds) in time order."""
    document = json.loads(recording.export(".speedscope.json", *view).read_text())
    names = [frame["name"] for frame in document["shared"]["frames"]]
    timelines = {}
    for profile in document["profiles"]:
        assert profile["unit"] == "microseconds"
        timelines[profile["name"]] = [
            (tuple(names[frame] for frame in stack), weight / 1e6)
            for stack, weight in zip(profile["samples"], profile["weights"], strict=True)
        ]
    return timelines


def read_speedscope(recording, *view):
    """Each stack starts with its profile's name."""
    stacks = Stacks()
    for name, timeline in speedscope_timelines(recording, *view).items():
        for stack, seconds in timeline:
            if stack:
                stacks.add((name, *stack), seconds)
    return stacks


def read_split_pstats(recording, *view):
    entries = pstats.Stats(str(recording.export(".pstats", "--split-paths", *view))).stats
    stacks = Stacks()
    for key, (_, _, own_seconds, _, callers) in entries.items():
        path = [key]
        while above := entries[path[0]][4]:
            assert len(above) == 1, f"{key} has more than one path: {callers}"
            path.insert(0, *above)
        if own_seconds:
            stacks.add([re.sub(r" #\d+$", "", name) for _, _, name in path], own_seconds)
    return stacks


def take_varint(data, at):
    number = shift = 0
    while data[at] & 0x80:
        number |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
    return number | data[at] << shift, at + 1


def protobuf_fields(data):
    """A message's values by field number. It may hold only integers, text and messages."""
    fields, at = defaultdict(list), 0
    while at < len(data):
        tag, at = take_varint(data, at)
        value, at = take_varint(data, at)
        assert tag & 7 in (0, 2)
        if tag & 7 == 2:
            value, at = data[at : at + value], at + value
        fields[tag >> 3].append(value)
    return fields


def packed_integers(chunks):
    data, at = b"".join(chunks), 0
    while at < len(data):
        number, at = take_varint(data, at)
        yield number


def read_pprof(recording, *view):
    return pprof_stacks(recording.export(".pb.gz", *view).read_bytes())


def pprof_stacks(data):
    """The field numbers are those of pprof's profile.proto."""
    profile = protobuf_fields(gzip.decompress(data))
    strings = [text.decode() for text in profile[6]]
    functions = {each[1][0]: strings[each[2][0]] for each in map(protobuf_fields, profile[5])}
    locations = {
        each[1][0]: [functions[protobuf_fields(line)[1][0]] for line in each[4]]
        for each in map(protobuf_fields, profile[4])
    }
    stacks = Stacks()
    for sample in map(protobuf_fields, profile[2]):
        *_, wall_ns = packed_integers(sample[2])
        frames = [name for each in packed_integers(sample[1]) for name in locations[each]]
        stacks.add(frames[::-1], wall_ns / 1e9)
    return stacks


def own_times(boxes):
    """Stacks from nested boxes, each (name, start, end) in nanoseconds, parents first."""
    own, names, ends = defaultdict(int), (), []
    for name, start, end in boxes:
        while ends and start >= ends[-1]:
            names, ends = names[:-1], ends[:-1]
        assert not ends or end <= ends[-1], f"{name} sticks out of {names}"
        own[names] -= end - start
        names, ends = (*names, name), [*ends, end]
        own[names] += end - start
    return {stack: ns / 1e9 for stack, ns in own.items() if stack and ns}


def read_svg(recording, *view):
    boxes = []
    for box in ElementTree.parse(recording.export(".svg", *view)).iterfind(".//*[@data-ns]"):
        start = int(box.get("data-from"))
        boxes.append((box.findtext("{*}text"), start, start + int(box.get("data-ns"))))
    return Stacks(own_times(boxes))


def read_trace(recording, *view):
    """Each stack starts with its track's name."""
    events = json.loads(recording.export(".trace.json", *view).read_text())["traceEvents"]
    names = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    tracks = defaultdict(list)
    for event in events:
        if event["ph"] == "X":
            start, end = event["ts"], event["ts"] + event["dur"]
            tracks[event["tid"]].append((event["name"], start * 1000, end * 1000))
    stacks = Stacks()
    for tid, slices in tracks.items():
        slices.sort(key=lambda each: (each[1], -each[2]))
        for stack, seconds in own_times(slices).items():
            stacks.add((names[tid], *stack), seconds)
    return stacks


READERS = {
    "collapsed": read_collapsed,
    "speedscope": read_speedscope,
    "pstats": read_split_pstats,
    "pprof": read_pprof,
    "svg": read_svg,
    "trace": read_trace,
}
