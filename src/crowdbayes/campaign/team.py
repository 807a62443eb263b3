"""The people and programs that may use a campaign's service. Only the digests of their tokens are stored."""

import hashlib
import secrets
import sqlite3
import time
from typing import NamedTuple

import pandas as pd

from crowdbayes._errors import InputError, listed, one_of, quoted
from crowdbayes.data.books import fold

ROLES = LEAD, EXPERT, PLATFORM = "lead", "expert", "platform"
LONGEST = 100  # characters of a name


class Member(NamedTuple):
    name: str
    role: str


OWNER = Member("owner", LEAD)  # whoever has the file itself, or the service's own token


def digest(secret: str | bytes) -> str:
    return hashlib.sha256(secret.encode() if isinstance(secret, str) else secret).hexdigest()


def new_secret() -> str:
    return secrets.token_hex(20)


def add(db: sqlite3.Connection, name: str, role: str) -> str:
    """Returns the token. Somebody whose token was revoked gets a new one, and their verdicts stay theirs."""
    role, name = one_of("the role", fold(role), ROLES), name.strip()
    if not (name.isprintable() and 0 < len(name) <= LONGEST) or fold(name) == OWNER.name:
        raise InputError(f"a name must be one line of up to {LONGEST} characters, and cannot be {quoted(OWNER.name)}")
    name, active = _known(db).get(fold(name), (name, False))
    if active:
        raise InputError(f"{quoted(name)} is in the team already; to give them a new token, revoke the old one first")
    db.execute("REPLACE INTO team VALUES (?, ?, ?, ?)", (name, role, digest(token := new_secret()), time.time()))
    return token


def revoke(db: sqlite3.Connection, name: str) -> None:
    if fold(name) not in (known := _known(db)):
        names = listed([own for own, _ in known.values()]) if known else "nobody"
        raise InputError(f"{quoted(name)} is not in the team, which has {names}")
    db.execute("UPDATE team SET digest = NULL WHERE name = ?", known[fold(name)][:1])


def identify(db: sqlite3.Connection, given: str) -> Member | None:
    """By a token's digest."""
    found = db.execute("SELECT name, role FROM team WHERE digest = ?", (given,)).fetchone()
    return None if found is None else Member(*found)


def members(db: sqlite3.Connection) -> pd.DataFrame:
    judged = "SELECT count(DISTINCT task) FROM verdicts WHERE author = name AND withdrawn ISNULL"
    rows = db.execute(f"SELECT name, role, digest ISNULL, ({judged}) FROM team ORDER BY added").fetchall()
    return (
        pd.DataFrame(rows, columns=["name", "role", "revoked", "n_judged"]).astype({"revoked": bool}).set_index("name")
    )


def _known(db: sqlite3.Connection) -> dict[str, tuple[str, bool]]:
    return {fold(name): (name, active) for name, active in db.execute("SELECT name, digest NOTNULL FROM team")}
