"""Running the real command in a fork of a process that has made its imports, which are most of a short run's time.

Each fork is a process of its own, with the variables, the folder and the pipes that a new one would get.
"""

import atexit
import gc
import importlib
import json
import os
import pkgutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache

# Python reads these as it starts, so a fork cannot have others than the server's. The second saves page faults.
AT_THE_START = {"LANG": "C.UTF-8", "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
_READ_AT_THE_START = ("PYTHON", "LANG", "LC_", "LD_", "TZ", "GLIBC_")
_LATE_IMPORTS = """aiohttp.web dateutil.parser deepdiff genai_prices.data google.genai httpx2 jinja2 jsonschema openai
    openai.resources.chat PIL.Image playwright.async_api psutil tomllib trustme truststore"""
_LONGEST = 1 << 20


def can_fork(env):
    """macOS's system libraries do not survive a fork."""
    at_the_start = {name: value for name, value in env.items() if name.startswith(_READ_AT_THE_START)}
    return sys.platform == "linux" and at_the_start == AT_THE_START and not os.environ.get("NO_FORK_SERVER")


@cache
def _server():
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        process = subprocess.Popen([sys.executable, "-P", __file__], stdin=theirs, env=AT_THE_START)
    atexit.register(lambda: (ours.close(), process.wait()))
    return ours


def run_forked(command, env, cwd, seconds=300):
    """Its exit code, its output and its errors."""
    server, pipes = _server(), [os.pipe(), os.pipe()]
    socket.send_fds(server, [json.dumps([command, env, str(cwd)]).encode()], [end for _, end in pipes])
    for _, end in pipes:
        os.close(end)
    pid = int(server.recv(64))
    with ThreadPoolExecutor() as pool:
        texts = [pool.submit(_read, end) for end, _ in pipes]
        code = pool.submit(server.recv, 64)
        try:
            return int(code.result(seconds)), *(text.result(seconds) for text in texts)
        finally:
            if not code.done():
                os.kill(pid, signal.SIGKILL)


def _read(end):
    with open(end, encoding="utf-8") as pipe:
        return pipe.read()


def _import_everything():
    import test_agent

    own = (each.name for each in pkgutil.walk_packages(test_agent.__path__, "test_agent."))
    for name in [*_LATE_IMPORTS.split(), *own]:
        with suppress(ImportError):  # of the extra `browser`
            importlib.import_module(name)
    gc.freeze()


def _become(command, env, cwd, outputs):
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for number, end in enumerate(outputs, 1):
        os.dup2(end, number)
    os.closerange(3, 1024)
    sys.stdout, sys.stderr = (
        open(number, "w", buffering, errors=errors, closefd=False)  # noqa: SIM115
        for number, buffering, errors in ((1, -1, "surrogateescape"), (2, 1, "backslashreplace"))
    )
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    sys.argv, sys.orig_argv, tempfile.tempdir = command, [sys.executable, *command], None
    try:
        sys.modules["test_agent.__main__"].main()
    except SystemExit as leaving:
        # As Python ends, but for freeing each module, which would copy all of the server's memory.
        threading._shutdown()
        atexit._run_exitfuncs()
        sys.stdout.flush()
        os._exit(leaving.code)


def _serve():
    _import_everything()
    client = socket.socket(fileno=0)
    while (request := socket.recv_fds(client, _LONGEST, 2))[0]:
        if not (pid := os.fork()):
            client.detach()
            return _become(*json.loads(request[0]), request[1])
        for end in request[1]:
            os.close(end)
        client.send(b"%d" % pid)
        client.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    os._exit(0)


if __name__ == "__main__":
    _serve()
