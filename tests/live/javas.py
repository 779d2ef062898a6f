"""JVMs, and Debian's Tomcat under load, for the tests and the benchmark."""

import contextlib
import http.client
import shutil
import socket
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import rig

TOMCAT = Path("/usr/share/tomcat10")
SERVER = """<Server port="-1"><Service name="main">
  <Connector address="127.0.0.1" port="{port}" maxKeepAliveRequests="-1"/>
  <Engine name="main" defaultHost="localhost"><Host name="localhost" appBase="webapps"/></Engine>
</Service></Server>"""
SERVLETS = """<web-app version="6.0" xmlns="https://jakarta.ee/xml/ns/jakartaee">
  <servlet>
    <servlet-name>jsp</servlet-name>
    <servlet-class>org.apache.jasper.servlet.JspServlet</servlet-class>
  </servlet>
  <servlet-mapping><servlet-name>jsp</servlet-name><url-pattern>*.jsp</url-pattern></servlet-mapping>
</web-app>"""
PAGE = """<%@ page session="false" %><% for (int i = 0; i < 40; i++) { %>
<p><%= String.format("%08x", i) %> ${header["host"]} <%= java.time.Instant.now() %></p><% } %>"""


def home(version: int) -> Path:
    return rig.conda(f"java{version}") / "lib/jvm"


def unreadable(folder: Path) -> tuple[str | Path, ...]:
    """Before a command, makes the system's JVM one whose version dwell can't tell."""
    library = Path(shutil.which("java") or "").resolve().parents[1] / "lib/server/libjvm.so"
    copy = folder / "libjvm.so"
    copy.write_bytes(library.read_bytes().replace(b"_vm_major_version\0", b"_vm_other_version\0"))
    script = 'mount --bind "$1" "$2"; shift 2; exec "$@"'
    return ("unshare", "--mount", "sh", "-ec", script, "-", copy, library)


@dataclass
class Server:
    pid: int
    port: int

    def answers(self) -> bool:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=rig.TIMEOUT)
        with contextlib.closing(connection), contextlib.suppress(ConnectionError):
            connection.request("GET", "/page.jsp")
            response = connection.getresponse()
            assert response.status == 200, response.read()
            return True
        return False


@contextlib.contextmanager
def tomcat(folder: Path, java_home: Path) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    base = folder / "tomcat"
    files = {
        "conf/server.xml": SERVER.format(port=port),
        "conf/web.xml": SERVLETS,
        "webapps/ROOT/page.jsp": PAGE,
    }
    for name, text in files.items():
        (base / name).parent.mkdir(parents=True, exist_ok=True)
        (base / name).write_text(text)
    command = (
        *(java_home / "bin/java", "-cp", f"{TOMCAT}/bin/*", "-Xmx256m"),
        *(f"-Dcatalina.home={TOMCAT}", f"-Dcatalina.base={base}"),
        "-Dtomcat.util.scan.StandardJarScanFilter.jarsToSkip=*",
        "org.apache.catalina.startup.Bootstrap",
    )
    with (
        (base / "log").open("w") as log,
        rig.background(*command, stdout=log, stderr=log) as process,
    ):
        server = Server(process.pid, port)
        rig.wait_until(lambda: process.poll() is not None or server.answers(), "Tomcat")
        assert process.poll() is None, (base / "log").read_text()
        yield server


def load(
    server: Server, seconds: int = 3600
) -> contextlib.AbstractContextManager[subprocess.Popen]:
    url = f"http://127.0.0.1:{server.port}/page.jsp"
    return rig.background("wrk", "-t1", "-c4", f"-d{seconds}s", url)


@contextlib.contextmanager
def flight_recorder(java_home: Path, pid: int, path: Path, *options: str) -> Iterator[None]:
    jcmd = (java_home / "bin/jcmd", pid)
    rig.run(*jcmd, "JFR.start", "name=peer", *options)
    yield
    rig.run(*jcmd, "JFR.stop", "name=peer", f"filename={path}")
