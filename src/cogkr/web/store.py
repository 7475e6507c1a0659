"""The SQLite file beside the model: a curator's decisions, and the results of long jobs."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from cogkr.errors import CogKRError

_APPLICATION = 0x636F676B
_SCHEMA = f"""
BEGIN;
PRAGMA application_id = {_APPLICATION};
CREATE TABLE IF NOT EXISTS decisions (
    head TEXT NOT NULL, relation TEXT NOT NULL, tail TEXT NOT NULL,
    verdict TEXT NOT NULL CHECK (verdict IN ('accepted', 'rejected')),
    decided TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ')),
    PRIMARY KEY (head, relation, tail)
);
CREATE TABLE IF NOT EXISTS reports (name TEXT PRIMARY KEY, source TEXT NOT NULL, result TEXT NOT NULL);
COMMIT;
"""


class Store:
    """Facts are kept by id, so decisions outlive a change of model. A write is on the disk when its call returns."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open() as database:
            empty = not database.execute("SELECT * FROM sqlite_schema").fetchone()
            if not empty and database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
                raise CogKRError(f"{path} is another program's database; give --review another file")
            database.executescript(_SCHEMA)

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        """One transaction."""
        try:
            with closing(sqlite3.connect(self.path, timeout=10)) as database, database:
                yield database
        except sqlite3.Error as error:
            raise CogKRError(f"cannot keep reviews in {self.path}: {error}; --review names another file") from None

    def decide(self, decisions: Iterable[tuple[Sequence[str], str | None]]) -> None:
        with self._open() as database:
            for fact, verdict in decisions:
                database.execute("DELETE FROM decisions WHERE (head, relation, tail) = (?, ?, ?)", fact)
                if verdict:
                    database.execute(
                        "INSERT INTO decisions (head, relation, tail, verdict) VALUES (?, ?, ?, ?)", (*fact, verdict)
                    )

    def decisions(self) -> dict[tuple[str, ...], tuple[str, str]]:
        """Each fact's verdict and its time, oldest first."""
        with self._open() as database:
            rows = database.execute("SELECT head, relation, tail, verdict, decided FROM decisions ORDER BY rowid")
            return {row[:3]: row[3:] for row in rows}

    def keep(self, name: str, source: str, result: Any) -> None:
        with self._open() as database:
            database.execute("REPLACE INTO reports VALUES (?, ?, ?)", (name, source, json.dumps(result)))

    def report(self, name: str, source: str) -> Any:
        """None, unless there is one that was made from this `source`."""
        with self._open() as database:
            row = database.execute(
                "SELECT result FROM reports WHERE (name, source) = (?, ?)", (name, source)
            ).fetchone()
            return row and json.loads(row[0])
