"""A small app for scenarios to work on: `notes_app.py PORT`. Its ids and tokens are new each time."""

import json
import os
import secrets
import sqlite3
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

database = sqlite3.connect(os.environ["APP_DB"], check_same_thread=False, isolation_level=None)
database.execute("CREATE TABLE IF NOT EXISTS notes (id, text)")
TOKEN, NONCE = (f"t1{secrets.token_hex(12)}" for _ in range(2))


class App(BaseHTTPRequestHandler):
    def reply(self, status, body, **headers):
        self.send_response(status)
        self.send_header("Content-Type", "text/html" if isinstance(body, str) else "application/json")
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    def do_POST(self):
        sent = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        if self.path == "/login":
            return self.reply(200, {"session": {"token": TOKEN}})
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            return self.reply(401, {})
        if self.path == "/clear":
            database.execute("DELETE FROM notes")
            return self.reply(200, {})
        number = 1000 + secrets.randbelow(10**6)
        if not Path("broken").exists():
            database.execute("INSERT INTO notes VALUES (?, ?)", (number, sent["text"]))
        return self.reply(201, {"id": number, **sent})

    def do_GET(self):
        rows = {f"/notes/{number}": text for number, text in database.execute("SELECT * FROM notes")}
        if self.path in rows:
            return self.reply(200, f"<h1 class=note>{rows[self.path]}</h1><input type=hidden name=nonce value={NONCE}>")
        if self.path.startswith("/go?"):
            return self.reply(302, "", Location=self.path[4:])
        if (page := Path("pages" + self.path)).is_file():
            return self.reply(200, page.read_text())
        pages = {"/notes": list(rows.values()), f"/confirm?nonce={NONCE}": {}, "/cookie": [self.headers["Cookie"]]}
        return self.reply(200, pages[self.path]) if self.path in pages else self.reply(404, {})


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), App).serve_forever()
