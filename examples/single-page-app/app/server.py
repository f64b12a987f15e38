"""A ship's stores, as a single-page app: `server.py PORT` serves it, and `server.py reset` restocks it."""

import csv
import io
import json
import os
import random
import secrets
import sqlite3
import sys
import time
from contextlib import closing
from http.cookies import SimpleCookie
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

DATABASE = Path(os.environ.get("APP_DB", ".state/stores.sqlite3"))
LONGEST_DELAY = 0.4  # seconds
STOCK = (("Anchor", 1), ("Fender", 6))
sessions: set[str] = set()


def sql(query: str, *values: object) -> list[dict[str, Any]]:
    with closing(sqlite3.connect(DATABASE)) as database, database:
        database.row_factory = sqlite3.Row
        return [dict(row) for row in database.execute(query, values)]


def add(name: str, count: int) -> int:
    number = random.randrange(10_000, 10**9)
    sql("INSERT INTO items (id, name, count) VALUES (?, ?, ?)", number, name, count)
    return number


def restock() -> None:
    DATABASE.parent.mkdir(exist_ok=True)
    sql("CREATE TABLE IF NOT EXISTS items (id INTEGER PRIMARY KEY, name TEXT, count INTEGER, note TEXT DEFAULT '')")
    sql("DELETE FROM items")
    for item in STOCK:
        add(*item)


def as_csv() -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        row.values() for row in sql("SELECT name, count FROM items ORDER BY name")
    )
    return text.getvalue()


class Stores(SimpleHTTPRequestHandler):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args, directory=str(Path(__file__).with_name("static")))

    def do_GET(self) -> None:
        if self.path.startswith("/api/"):
            self.do_POST()
        else:
            super().do_GET()

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        time.sleep(random.uniform(0, LONGEST_DELAY))
        cookie = SimpleCookie(self.headers.get("Cookie", "")).get("session")
        if self.path == "/api/login":
            self.log_in(json.loads(body))
        elif cookie and cookie.value in sessions:
            self.serve(body)
        else:
            self.reply(401, {"error": "Please log in"})

    def do_DELETE(self) -> None:
        self.do_POST()

    def log_in(self, sent: dict[str, str]) -> None:
        if sent != {"user": "bosun", "password": "tide-and-time"}:
            self.reply(401, {"error": "Wrong name or password"})
            return
        sessions.add(session := secrets.token_hex(16))
        self.reply(200, {}, {"Set-Cookie": f"session={session}; Path=/; HttpOnly"})

    def serve(self, body: str) -> None:
        match self.command, *self.path.split("/")[2:]:
            case "GET", "items":
                self.reply(200, sql("SELECT * FROM items ORDER BY name"))
            case "POST", "items":
                self.reply(201, {"id": add(**json.loads(body))})
            case "GET", "items", number if found := sql("SELECT * FROM items WHERE id = ?", number):
                self.reply(200, found[0])
            case "POST", "items", number:
                self.reply(200, sql("UPDATE items SET note = ? WHERE id = ?", json.loads(body)["note"], number))
            case "DELETE", "items", number:
                self.reply(200, sql("DELETE FROM items WHERE id = ?", number))
            case "POST", "import":
                self.reply(200, {"ids": [add(name, int(count)) for name, count in csv.reader(body.splitlines())]})
            case "GET", "export":
                self.reply(200, as_csv(), {"Content-Type": "text/csv"})
            case "POST", "restock":
                restock()
                self.reply(200, {})
            case _:
                self.reply(404, {"error": "There is no such thing"})

    def reply(self, status: int, body: object, headers: dict[str, str] | None = None) -> None:
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)


if __name__ == "__main__":
    restock()
    if sys.argv[1] != "reset":
        ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Stores).serve_forever()
