"""The fixture server of the pytest baseline. Under xdist, the controller runs it for all the workers."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def pytest_configure(config):
    if not hasattr(config, "workerinput"):
        server = ThreadingHTTPServer(("127.0.0.1", 8081), partial(Quiet, directory="fixtures"))
        threading.Thread(target=server.serve_forever, daemon=True).start()
