"""Reads and writes the table of tasks."""

import sqlite3

import numpy as np

from crowdbayes.base.tasks import FIELDS, Tasks, joined, object_array, packed, task_dtype, unpacked

COLUMNS = ", ".join([*FIELDS, "probas"])
ROWS = 50_000  # are read or written at a time


def read_tasks(cursor: sqlite3.Cursor, n_sides: int) -> Tasks:
    """From a query that selects COLUMNS."""
    parts = []
    while rows := cursor.fetchmany(ROWS):
        *columns, probas = zip(*rows, strict=True)
        parts.append(part := np.empty(len(rows), task_dtype(n_sides)))
        for (name, kind), values in zip(FIELDS.items(), columns, strict=True):
            part[name] = object_array(values) if kind is object else values
        part["probas"] = unpacked(probas, n_sides)
    return parts[0] if len(parts) == 1 else joined(parts, n_sides)


def write_tasks(db: sqlite3.Connection, tasks: Tasks) -> None:
    query = f"REPLACE INTO tasks ({COLUMNS}) VALUES ({', '.join('?' * (len(FIELDS) + 1))})"
    for start in range(0, len(tasks), ROWS):
        part = tasks[start : start + ROWS]
        db.executemany(query, zip(*(part[name].tolist() for name in FIELDS), packed(part["probas"]), strict=True))
