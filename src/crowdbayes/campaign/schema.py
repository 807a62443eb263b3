"""A campaign's tables, as the steps that lead from an empty file to each version of the format."""

import sqlite3
import struct

APPLICATION = 0x43426179  # "CBay"

_FIRST = f"""
PRAGMA application_id = {APPLICATION};
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);  -- JSON
CREATE TABLE model (generation INTEGER PRIMARY KEY, file BLOB NOT NULL);
CREATE TABLE workers (worker TEXT PRIMARY KEY, attributes TEXT NOT NULL) WITHOUT ROWID;  -- JSON
CREATE TABLE answers (
    task TEXT NOT NULL,
    arrival INTEGER NOT NULL,
    worker TEXT NOT NULL,
    label TEXT NOT NULL,
    answer_id TEXT,
    PRIMARY KEY (task, arrival)
) WITHOUT ROWID;
CREATE TABLE tasks (
    task TEXT PRIMARY KEY,
    status INTEGER NOT NULL,  -- 0 open, 1 retired, 2 needs an expert
    answers_used INTEGER NOT NULL,
    probas BLOB NOT NULL,  -- little-endian doubles, one for each class
    prior BLOB,  -- likewise, where the task has its own
    verdict TEXT
) WITHOUT ROWID
"""

# tasks.py describes the new columns of tasks, and state.py the setting named state.
_SECOND = """
ALTER TABLE answers ADD COLUMN time;
ALTER TABLE answers ADD COLUMN price REAL;
ALTER TABLE tasks ADD COLUMN n_answers INTEGER NOT NULL DEFAULT 0;
ALTER TABLE tasks ADD COLUMN votes REAL NOT NULL DEFAULT 0;
ALTER TABLE tasks ADD COLUMN value REAL NOT NULL DEFAULT 0;
ALTER TABLE tasks ADD COLUMN draw REAL NOT NULL DEFAULT 0;
ALTER TABLE tasks ADD COLUMN flags INTEGER NOT NULL DEFAULT 0;
ALTER TABLE tasks ADD COLUMN stopped INTEGER NOT NULL DEFAULT 0;
ALTER TABLE tasks ADD COLUMN held INTEGER NOT NULL DEFAULT 0;  -- it has all the leases that it can take
ALTER TABLE tasks ADD COLUMN label TEXT;
ALTER TABLE tasks ADD COLUMN stake REAL NOT NULL DEFAULT 1;
UPDATE tasks SET n_answers = (SELECT count(*) FROM answers WHERE answers.task = tasks.task), votes = answers_used,
    value = (1 - confidence(probas)) / (1 + answers_used);
CREATE INDEX wanted ON tasks (held, value) WHERE status = 0;
CREATE INDEX trials ON tasks (held, draw) WHERE status = 0 AND flags & 3;
CREATE TABLE records (worker TEXT PRIMARY KEY, n_answers INTEGER NOT NULL) WITHOUT ROWID;
INSERT INTO records SELECT worker, count(*) FROM answers GROUP BY worker;
CREATE TABLE leases (
    task TEXT NOT NULL,
    worker TEXT NOT NULL,
    expires REAL NOT NULL,
    PRIMARY KEY (task, worker)
) WITHOUT ROWID;
CREATE INDEX expiry ON leases (expires);
CREATE INDEX holder ON leases (worker);
CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    task TEXT NOT NULL,
    status INTEGER NOT NULL,
    label INTEGER NOT NULL,  -- its place among the sorted classes, or the JSON text of a subject's
    confidence REAL NOT NULL,
    answers_used INTEGER NOT NULL,
    former_status INTEGER NOT NULL,
    cause TEXT NOT NULL,
    time REAL
);
INSERT INTO events (task, status, label, confidence, answers_used, former_status, cause)
    SELECT task, status, best(probas), confidence(probas), answers_used, 0, 'migration' FROM tasks WHERE status != 0;
INSERT INTO settings SELECT 'state', json_object(
    'arrivals', coalesce((SELECT json(value) FROM settings WHERE name = 'arrivals'), 0),
    'integer_ids', json(coalesce((SELECT value FROM settings WHERE name = 'integer_ids'), 'true')),
    'n_tasks', count(*),
    'n_answers', coalesce(sum(n_answers), 0),
    'n_answered', coalesce(sum(n_answers > 0), 0),
    'n_open', coalesce(sum(status = 0), 0)
) FROM tasks;
INSERT INTO settings VALUES ('goal', 'null'), ('gold', '{}');
DELETE FROM settings WHERE name IN ('arrivals', 'integer_ids')
"""

_THIRD = """
CREATE TABLE media (task TEXT PRIMARY KEY, items TEXT NOT NULL) WITHOUT ROWID;  -- JSON: a list of kind and value
CREATE TABLE aliases (alias TEXT PRIMARY KEY, worker TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE aside (  -- what a platform sent, and that does not count
    task TEXT NOT NULL,
    answer_id TEXT NOT NULL,
    reason TEXT NOT NULL,
    content TEXT NOT NULL,
    UNIQUE (task, answer_id, reason, content)
);
CREATE TABLE shadow (  -- answers that a shadow run has not let the campaign see
    id INTEGER PRIMARY KEY,
    task TEXT NOT NULL,
    worker TEXT NOT NULL,
    label TEXT NOT NULL,
    answer_id TEXT NOT NULL,
    time REAL,
    spared INTEGER NOT NULL DEFAULT 0,  -- its turn has come, and its task was decided
    UNIQUE (task, answer_id)
);
CREATE INDEX waiting ON shadow (time) WHERE NOT spared;
CREATE TABLE history (id INTEGER PRIMARY KEY, figures TEXT NOT NULL);  -- JSON
CREATE INDEX referred ON tasks (status) WHERE status = 2;
CREATE INDEX story ON events (task);
INSERT INTO settings VALUES ('connection', 'null'), ('told', '0')  -- the last event that the platform has heard of
"""

_FOURTH = """
CREATE TABLE predictions (
    task TEXT NOT NULL,
    machine TEXT NOT NULL,
    vote INTEGER NOT NULL,  -- its place among the sorted classes
    probas BLOB,  -- as those of tasks, if the machine gave more than a label
    PRIMARY KEY (task, machine)
) WITHOUT ROWID;
CREATE TABLE features (task TEXT PRIMARY KEY, numbers BLOB NOT NULL);  -- little-endian floats of 32 bits
INSERT INTO settings VALUES ('machines', '[]'), ('features', 'null')  -- their names, and the features' with any encoder
"""

# The state gains the question. An event whose task had no label gets the confidence -1.
_FIFTH = """
CREATE TABLE training (task TEXT PRIMARY KEY) WITHOUT ROWID;  -- a platform shows these for ever
CREATE TABLE retirements (task TEXT PRIMARY KEY) WITHOUT ROWID;  -- that were made on a platform at our word
INSERT INTO retirements SELECT task FROM tasks WHERE task IN (SELECT task FROM events)
    AND (SELECT json_extract(value, '$.name') FROM settings WHERE name = 'connection') = 'Zooniverse'
    AND NOT coalesce((SELECT json_extract(value, '$.shadow') FROM settings WHERE name = 'state'), 0);
UPDATE events SET confidence = -1 WHERE answers_used = 0 AND status != 1 AND confidence < 1
    AND task IN (SELECT task FROM tasks WHERE prior ISNULL AND NOT flags & 64);
CREATE TABLE team (
    name TEXT PRIMARY KEY,
    role TEXT NOT NULL,
    digest TEXT UNIQUE,  -- of the token, until it is revoked
    added REAL NOT NULL
);
CREATE TABLE verdicts (  -- every one that was ever given. That of tasks follows from these
    id INTEGER PRIMARY KEY,
    task TEXT NOT NULL,
    author TEXT NOT NULL,
    label TEXT NOT NULL,
    final INTEGER NOT NULL,  -- it is a lead's
    doubled INTEGER NOT NULL,  -- a second expert is to judge the task too
    time REAL,
    withdrawn REAL
);
CREATE INDEX judged ON verdicts (task);
CREATE INDEX authored ON verdicts (author);
CREATE INDEX doubles ON verdicts (task) WHERE doubled;
INSERT INTO verdicts SELECT NULL, task, 'owner', verdict, 1, 0,
    (SELECT max(time) FROM events WHERE events.task = tasks.task AND cause = 'verdict'), NULL
    FROM tasks WHERE verdict NOTNULL AND NOT flags & 2;
CREATE TABLE desks (  -- the tasks that experts hold, or have skipped
    task TEXT NOT NULL,
    holder TEXT NOT NULL,
    expires REAL NOT NULL,
    skipped INTEGER NOT NULL,
    PRIMARY KEY (holder, task)
) WITHOUT ROWID
"""

STEPS = _FIRST, _SECOND, _THIRD, _FOURTH, _FIFTH
VERSION = len(STEPS)


def migrate(db: sqlite3.Connection) -> None:
    """Brings a file of any earlier version, or an empty one, up to date. It must be called in a transaction."""
    [(version,)] = db.execute("PRAGMA user_version")
    db.create_function("confidence", 1, lambda blob: max(_probas(blob)))
    db.create_function("best", 1, _best)
    for number, step in enumerate(STEPS[version:], version + 1):
        for statement in step.split(";"):
            db.execute(statement)
        db.execute(f"PRAGMA user_version = {number}")


def _probas(blob: bytes) -> tuple[float, ...]:
    return struct.unpack(f"<{len(blob) // 8}d", blob)


def _best(blob: bytes) -> int:
    top = max(probas := _probas(blob)) * (1 - 1e-9)
    return next(place for place, chance in enumerate(probas) if chance >= top)
