"""The shop's index and systems. Files in live/, which git ignores, stand for data that moves on by itself."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent


def _data() -> Any:
    live = HERE / "live" / "shop.json"
    return json.loads((live if live.exists() else HERE / "shop.json").read_bytes())


def search(question: str) -> list[dict[str, Any]]:
    words = " OR ".join(f'"{word}"' for word in re.findall(r"\w{4,}", question)) or '""'
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute("CREATE VIRTUAL TABLE articles USING fts5(id, text, tokenize = porter)")
        index.executemany("INSERT INTO articles VALUES (?, ?)", _data()["articles"].items())
        found = index.execute("SELECT id, text, rank FROM articles(?) ORDER BY rank LIMIT 2", [words])
        return [{"id": name, "text": text, "score": round(-rank, 3)} for name, text, rank in found]


def get_order(number: str) -> Any:
    return _data()["orders"].get(number)


def get_stock(product: str) -> Any:
    return _data()["stock"].get(product)
