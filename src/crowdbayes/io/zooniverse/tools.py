"""Which tool drew each mark. The new front end gives only its number, and the old one not its shape."""

from collections.abc import Mapping

import pandas as pd

from crowdbayes._errors import counted
from crowdbayes.io.account import Account

Tools = Mapping[tuple[str, str, str], tuple[str, str]]  # a name and a type, by version, task and number


def with_tools(drawn: pd.DataFrame, declared: Tools, account: Account) -> pd.DataFrame:
    """drawn has each mark's version. A tool keeps its number within a major version, and may be renamed in it."""
    known: dict[tuple[str, str, str], str] = {}
    keys = ["version", "question", "number"]
    for version, task, number, name in drawn[[*keys, "tool"]].dropna().drop_duplicates().itertuples(index=False):
        known[version, task, number] = known[_major(version), task, number] = name
    names, types = {}, {}
    for version, task, number in drawn[keys].drop_duplicates().itertuples(index=False):
        own, near = (version, task, number), (_major(version), task, number)
        name, types[own] = declared.get(own) or declared.get(near) or ("", "")
        names[own] = known.get(own) or name or known.get(near)
    given = list(drawn[keys].itertuples(index=False, name=None))
    tool = drawn["tool"].astype(object).fillna(pd.Series([names[own] for own in given], drawn.index, object))
    if n := int(tool.isna().sum()):
        account.notes.append(f"no row names the tool of {counted(n, 'mark')}; the workflows export does (--workflows)")
    tool = tool.fillna("tool " + drawn["number"].astype(str)).astype(str)
    kind, either = pd.Series([types[own] for own in given], drawn.index, object), drawn["as_triangle"].notna()
    three = either & ((kind == "triangle") | ((kind == "") & tool.str.contains("triangle", case=False)))
    if n := int((either & ~three & (kind == "") & ~tool.str.contains("circle", case=False)).sum()):
        account.notes.append(f"took {counted(n, 'mark')} for circles; if they are triangles, --workflows will tell")
    return drawn.assign(tool=tool, outline=drawn["outline"].mask(three, drawn["as_triangle"]))


def _major(version: str) -> str:
    return version.split(".")[0]
