"""A small app whose names are unique: `stock_app.py PORT [DATABASE]`. Without a database, a restart empties it."""

import json
import sqlite3
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

database = sqlite3.connect([*sys.argv, ":memory:"][2], isolation_level=None)
database.execute("CREATE TABLE IF NOT EXISTS items (name UNIQUE)")


class App(BaseHTTPRequestHandler):
    def reply(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "text/html" if isinstance(body, str) else "application/json")
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    def do_POST(self):
        sent = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        if self.path == "/login":
            return self.reply(200, {})
        added = database.execute("INSERT OR IGNORE INTO items VALUES (?)", list(sent.values())).rowcount
        return self.reply(201 if added else 409, {"ok": bool(added)})

    def do_DELETE(self):
        gone = database.execute("DELETE FROM items WHERE name = ?", [self.path.removeprefix("/items/")]).rowcount
        self.reply(200 if gone else 404, {})

    def do_GET(self):
        names = [name for (name,) in database.execute("SELECT name FROM items")]
        pages = {"/items": names, "/": f"<h1>Stock</h1><p>{' '.join(names)}</p>", **{f"/items/{n}": {} for n in names}}
        self.reply(200 if self.path in pages else 404, pages.get(self.path, {}))


HTTPServer(("127.0.0.1", int(sys.argv[1])), App).serve_forever()
