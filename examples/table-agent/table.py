"""Runs a plan against the sales table in SQLite, so that any plan with the right result passes."""

import csv
import sqlite3
from pathlib import Path
from typing import Any

from simulator import earlier_calls

COLUMNS = {name: name for name in ("city", "product", "units", "revenue")}
FUNCTIONS = {"sum": "SUM", "average": "AVG", "count": "COUNT", "max": "MAX"}

database = sqlite3.connect(":memory:")
database.execute("CREATE TABLE sales (city TEXT, product TEXT, units INTEGER, revenue INTEGER)")
with Path(__file__).with_name("sales.csv").open(encoding="utf-8", newline="") as file:
    database.executemany("INSERT INTO sales VALUES (:city, :product, :units, :revenue)", csv.DictReader(file))


def execute(request: dict[str, Any]) -> list[Any]:
    """A follow-up runs on the rows that the earlier turns left. An unknown tool or column raises."""
    query, values = "SELECT * FROM sales", []
    for call in [*earlier_calls(request["history"]), *request["answer"]]:
        given = call["arguments"]
        column = COLUMNS[given["column"]]
        if call["name"] == "filter":
            query = f"SELECT * FROM ({query}) WHERE {column} {'!=' if given.get('exclude') else '='} ?"
            values.append(given["value"])
        elif call["name"] == "top":
            query = f"SELECT * FROM ({query}) ORDER BY {column} DESC LIMIT 1"
        elif call["name"] == "aggregate":
            query = f"SELECT {FUNCTIONS[given['function']]}({column}) FROM ({query})"
        else:
            raise ValueError(f"there is no tool called {call['name']}")
    return sorted(database.execute(query, values))
