"""Our commands and the peer's script as new processes, and requests to those that serve."""

import re
import subprocess
import sys
from contextlib import closing, contextmanager
from http.client import HTTPConnection

from . import by_hand
from .race import SERVERS

OURS = (sys.executable, "-m", "soundmind")
# Without -P, the modules beside the script would hide libraries of the same name.
THEIRS = (sys.executable, "-P", by_hand.__file__)


def command(*words, statuses=(0,)):
    """A function that runs it, and returns its output."""

    def run():
        done = subprocess.run(list(map(str, words)), capture_output=True, text=True)
        if done.returncode not in statuses:
            raise RuntimeError(f"{words} failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    return run


@contextmanager
def serving(*words):
    """The address, the path and the process ID of a command that prints its URL and serves it."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(list(map(str, words)), **pipes) as process:
        SERVERS.add(process.pid)
        try:
            first = process.stdout.readline()
            if not (url := re.search(r"http://([^/]+)(\S+)", first)):
                raise RuntimeError(f"{words} failed:\n{first}{process.stdout.read()}")
            yield *url.groups(), process.pid
        finally:
            SERVERS.remove(process.pid)
            process.kill()


def ask(connection, path, upload=None):
    """The status and the body of the answer. `upload` is a file's name and content."""
    if upload:
        head = f'--edge\r\nContent-Disposition: form-data; name="file"; filename="{upload[0]}"'
        body = b"".join([f"{head}\r\n\r\n".encode(), upload[1], b"\r\n--edge--\r\n"])
        connection.request(
            "POST", path, body, {"content-type": "multipart/form-data; boundary=edge"}
        )
    else:
        connection.request("GET", path)
    response = connection.getresponse()
    return response.status, response.read()


def answer(address, path, upload=None):
    with closing(HTTPConnection(address)) as connection:
        status, body = ask(connection, path, upload)
    if status != 200:
        raise RuntimeError(f"{path} gave {status}: {body}")
    return body
