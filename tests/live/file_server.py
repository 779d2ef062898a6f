"""A FUSE server of one file that can stop answering, as one that has lost its network does."""

import contextlib
import errno
import os
import select
import struct
import subprocess
import threading

import rig

LOOKUP, FORGET, GETATTR, OPEN, READ, STATFS, RELEASE, FLUSH, INIT = 1, 2, 3, 14, 15, 17, 18, 25, 26
INTERRUPT, BATCH_FORGET = 36, 42
ROOT, FILE = 1, 2
DIRECT_IO = 1  # so that mmap waits for pages that are being read


class Server:
    def __init__(self, folder, content):
        self.folder, self.content = folder, content
        self.fd = os.open("/dev/fuse", os.O_RDWR | os.O_NONBLOCK)
        self.hung = self.ended = False

    def attributes(self, node):
        mode = 0o40755 if node == ROOT else 0o100755
        return struct.pack("6Q10I", node, len(self.content), *[0] * 7, mode, 1, *[0] * 5)

    def answer(self, operation, node, body):
        if operation == READ:
            _, offset, size = struct.unpack_from("QQI", body)
            return self.content[offset : offset + size]
        return {
            INIT: struct.pack("3I", 7, 31, 1 << 17) + bytes(52),
            LOOKUP: struct.pack("Q", FILE) + bytes(32) + self.attributes(FILE),
            GETATTR: bytes(16) + self.attributes(node),
            OPEN: struct.pack("QII", 0, DIRECT_IO, 0),
            STATFS: bytes(80),
            RELEASE: b"",
            FLUSH: b"",
        }.get(operation)

    def serve(self):
        """When hung, it still takes requests. Not even SIGKILL ends the wait for one of those."""
        while not self.ended:
            select.select([self.fd], [], [], 0.05)
            with contextlib.suppress(OSError):
                request = os.read(self.fd, 1 << 20)
                _, operation, number, node = struct.unpack_from("IIQQ", request)
                if self.hung or operation in (FORGET, BATCH_FORGET, INTERRUPT):
                    continue
                body = self.answer(operation, node, request[40:])
                error, body = (-errno.ENOSYS, b"") if body is None else (0, body)
                os.write(self.fd, struct.pack("IiQ", 16 + len(body), error, number) + body)


@contextlib.contextmanager
def served(folder, content, command):
    """Yields the server and a shell command, which alone has the mount and finds it at $FILE."""
    folder.mkdir()
    server = Server(folder, content)
    options = f"fd={server.fd},rootmode=40000,user_id=0,group_id=0,allow_other"
    script = f"mount -i -t fuse -o {options} test {folder}; exec {server.fd}<&-; exec {command}"
    thread = threading.Thread(target=server.serve)
    with rig.background(
        *("unshare", "--mount", "bash", "-ec", script),
        stdin=subprocess.PIPE,
        pass_fds=[server.fd],
        env=os.environ | {"FILE": str(folder / "file")},
    ) as process:
        try:
            thread.start()
            assert rig.read_line(process) == "ready"
            yield server, process
        finally:
            server.ended = True
            thread.join()
            os.close(server.fd)
