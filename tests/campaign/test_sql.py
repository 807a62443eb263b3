"""The SQL keeps to what the oldest SQLite that is supported can run."""

import re
from pathlib import Path

import crowdbayes


def test_every_upsert_names_its_conflict_column():
    """Leaving it out needs SQLite 3.35."""
    source = "".join(path.read_text() for path in Path(crowdbayes.__file__).parent.rglob("*.py"))
    assert set(re.findall(r"ON CONFLICT\W*?(\(|DO)", source)) == {"("}
