"""From a scanned export to questions, gold, attributes and marks."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, about, counted, listed, quoted
from crowdbayes.data.books import fold, text
from crowdbayes.data.replies import NO, YES
from crowdbayes.io.account import Account
from crowdbayes.io.export import Export, agreed, chosen_questions, spellings
from crowdbayes.io.options import Options
from crowdbayes.io.source import Source
from crowdbayes.io.zooniverse.annotations import DRAWING, FREE, SEVERAL, SINGLE, UNKNOWN
from crowdbayes.io.zooniverse.drawings import Mark
from crowdbayes.io.zooniverse.scan import LOGGED_OUT, Scan, aliases, scan
from crowdbayes.io.zooniverse.strays import set_aside_strays
from crowdbayes.io.zooniverse.tasks import Task, shortcuts, tasks_of, warn_of_rewording
from crowdbayes.io.zooniverse.tools import Tools, with_tools
from crowdbayes.io.zooniverse.whole import classifications
from crowdbayes.io.zooniverse.workflows import Design, read_design
from crowdbayes.kernels.arrays import Codes

NAME = "Zooniverse export"
TAKES = "workflow", "workflow_version", "workflows", "attributes"
BOUNDS = ("lon_min", "lon_max", "lat_min", "lat_max")


def recognises(source: Source) -> bool:
    return source.table.has("annotations", "subject_ids")


def read(sources: Sequence[Source], options: Options) -> Export:
    found, account = scan(sources, options, [*options.fields, *(BOUNDS if options.marks else ())])
    with about(", ".join(source.shown for source in sources[:3])):
        export = _exported(found, options, account)
    return export or read(sources, replace(options, marks=True))


def _exported(found: Scan, options: Options, account: Account) -> Export | None:
    """None where there are only marks, which the scan did not keep."""
    _check_choice(found, options)
    asked = {fold(wanted.split(":")[0]) for wanted in options.question}
    tasks = tasks_of(found)
    for name in [name for name in tasks if not asked or fold(name.split(":")[0]) in asked]:
        while name in tasks and set_aside_strays(found, name, tasks[name], options, account):
            tasks = tasks_of(found)
    holds = "; ".join(f"{name} ({task.kind or 'never answered'}, {task.n_rows:,} rows)" for name, task in tasks.items())
    rows, design = found.rows, _design(found, options)
    counts = np.bincount(rows["pattern"], minlength=len(found.patterns))
    stand_ins = _shortcuts(tasks, counts, design, account)
    asked |= {fold(name) for name, main in stand_ins.items() if fold(main) in asked}
    tasks = {name: task for name, task in tasks.items() if not asked or fold(name.split(":")[0]) in asked}
    spelled: dict[str, dict[str, str]] = {}
    questions: dict[str, tuple[Codes, pd.Index]] = {}
    for name, task in tasks.items():
        if task.kind in (SINGLE, SEVERAL) or (task.kind == FREE and asked and task.values):
            spelled[name] = _spelled(name, task, design.renamed.get(name, {}), options, account)
            questions |= _questions(name, task, len(counts), spelled[name])
    drawings = [name for name, task in tasks.items() if task.kind == DRAWING]
    chosen = chosen_questions([*questions, *drawings], options, holds)
    questions = {name: question for name, question in questions.items() if name in chosen}
    if not questions and not drawings:
        raise InputError(f"no classification holds a choice or a mark; the file holds {holds or 'no tasks'}")
    if not questions and not options.marks:
        return None

    export = Export(account, {}, workers=_attributes(rows), aliases=partial(aliases, rows))
    if options.marks and drawings:
        export.marks = _marks(found, drawings, design.tools, options, account)
    if options.keep or export.marks is not None:
        export.tasks = _subject_table(found, list(options.keep), export.marks is not None)
        export.sizes = export.tasks.filter(["width", "height"])
    answered = np.any([lookup >= 0 for lookup, _ in questions.values()] or [counts < 0], axis=0)[rows["pattern"]]
    if export.marks is None:
        account.drop("no answer to the chosen questions", int((~answered).sum()))
    experts = rows["expert"].to_numpy() & answered
    parts = {name: partial(_answers, rows, *question) for name, question in questions.items()}
    if options.gold_from == "expert":
        if not experts.any():
            raise InputError("no classification is marked gold_standard; name a subject field for --gold-from instead")
        known = {name: _answers(rows[experts], *question) for name, question in questions.items()}
        gold = {name: frame[["task", "label"]].astype(str).set_index("task")["label"] for name, frame in known.items()}
        export.gold = agreed(pd.concat(gold, names=["question"]), account)
        export.gold.attrs["declared"] = [label for own in spelled.values() for label in own.values()]
        account.drop("an expert's, used as gold", int(experts.sum()))
        parts = {name: partial(_answers, rows[~experts], *question) for name, question in questions.items()}
    elif options.gold_from:
        export.gold = _field_gold(found, options, tasks, questions)
    elif experts.any():
        account.notes.append(
            f"{counted(int(experts.sum()), 'row')} by experts count as answers; see --gold-from expert"
        )
    if export.gold is not None and len(questions) == 1:
        export.gold = export.gold.droplevel(0)
    export.parts = {name: partial(_numbered, part, account) for name, part in parts.items()}
    export.n_answers = sum(int(counts[lookup >= 0].sum()) for lookup, _ in questions.values())
    export.surveys = [name for name in spelled if tasks[name].is_survey]
    export.shortcuts = stand_ins
    export.branches = design.branches if options.workflows and design.linked else None
    if spelled and not any(":" in wanted and wanted.split(":")[0] in spelled for wanted in options.question):
        crowd = rows[~experts] if options.gold_from == "expert" else rows
        export.whole = cache(lambda: _answers(crowd, *classifications(found, tasks, spelled, stand_ins, design.bins)))
    _describe(found, tasks, export)
    return export


def _check_choice(found: Scan, options: Options) -> None:
    workflows: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for (number, name, version), n in sorted(found.workflows.items()):
        workflows[number, name][version] += n
    holds = "; ".join(
        f"{number} ({quoted(name)}, {counted(versions.total(), 'row')}, version {' '.join(versions)})"
        for (number, name), versions in workflows.items()
    )
    if len({number for number, name in workflows if options.workflow in (None, number, name)}) > 1:
        raise InputError(f"there are several workflows; choose with --workflow among {holds}")
    if found.rows.empty:
        raise InputError(
            f"no row has that workflow and version; the file holds {holds}" if holds else "there are no rows"
        )


def _design(found: Scan, options: Options) -> Design:
    if options.workflows is None:
        return Design()
    number = next(number for number, name, _ in found.workflows if options.workflow in (None, number, name))
    majors = {version.split(".")[0] for version in found.rows["version"].unique()}
    return read_design(options.workflows, options, number, [major for major in majors if major.isdigit()])


def _shortcuts(tasks: dict[str, Task], counts: Any, design: Design, account: Account) -> dict[str, str]:
    """A shortcut is exported only when it is ticked. Whoever answered its task instead has said no to it, and whoever
    ticked it has said no to each option of that task."""
    found = shortcuts(tasks, counts) | design.shortcuts
    found = {name: main for name, main in found.items() if name in tasks and main in tasks}
    for name, main in found.items():
        ticked = [pattern for pattern, values in tasks[name].values.items() if values]
        passed = tasks[main].values.keys() - {pattern for pattern, _ in tasks[name].signs[UNKNOWN]}
        tasks[name].values = dict.fromkeys(passed, ()) | tasks[name].values
        if tasks[main].kind == SEVERAL:
            tasks[main].values = dict.fromkeys(ticked, ()) | tasks[main].values
        account.notes.append(f"{name} is read as a shortcut past {main}")
    return found


def _spelled(name: str, task: Task, renamed: dict[str, str], options: Options, account: Account) -> dict[str, str]:
    warn_of_rewording(name, task, options, renamed)
    return spellings(task.frequencies, replace(options, relabel={**renamed, **options.relabel}), account)


def _questions(name: str, task: Task, n_patterns: int, spelled: dict[str, str]) -> dict[str, tuple[Codes, pd.Index]]:
    """For each question, the label code of each pattern (-1 for none) and the labels."""
    labels = sorted(set(spelled.values()) - {""})
    if task.kind != SEVERAL:
        codes, lookup = {label: code for code, label in enumerate(labels)}, np.full(n_patterns, -1, np.int32)
        for pattern, values in task.values.items():
            lookup[pattern] = codes.get(spelled[values[0]], -1) if values else -1
        return {name: (lookup, pd.Index(labels))}
    unticked = np.full(n_patterns, -1, np.int8)
    unticked[list(task.values)] = 0
    lookups = {label: unticked.astype(np.int32) for label in labels}
    for pattern, values in task.values.items():
        for label in {spelled[value] for value in values} - {""}:
            lookups[label][pattern] = 1
    return {f"{name}:{label}": (lookup, pd.Index([NO, YES])) for label, lookup in lookups.items()}


def _answers(rows: pd.DataFrame, lookup: Codes, labels: pd.Index) -> pd.DataFrame:
    codes = lookup[rows["pattern"].to_numpy()]
    frame = rows[["task", "worker", "time", "answer_id"]].reset_index(drop=True)
    frame.insert(2, "label", pd.Series(pd.Categorical.from_codes(codes, labels)))
    return frame if codes.min(initial=0) >= 0 else frame[codes >= 0].reset_index(drop=True)


def _numbered(part: Callable[[], pd.DataFrame], account: Account) -> pd.DataFrame:
    return account.numbered(part())


def _attributes(rows: pd.DataFrame) -> pd.DataFrame:
    """A volunteer's language is the one that they used most."""
    counts = rows.groupby(["worker", "language"], observed=True, dropna=False).size().rename("n").reset_index()
    counts = counts.sort_values("n", ascending=False, kind="stable")
    language = counts.groupby("worker", observed=True)["language"].first()
    workers = pd.Index(language.index.astype(str), name="worker")
    logged_in = np.where(workers.str.startswith(LOGGED_OUT), NO, YES)
    return pd.DataFrame({"logged_in": logged_in, "language": language.astype(object).array}, index=workers)


def _subject_table(found: Scan, names: list[str], with_bounds: bool) -> pd.DataFrame:
    def shown(value: Any) -> str | None:
        return None if value is None or value == "" else text(value)

    held = {name for fields in found.subjects.values() for name in fields}
    if absent := [name for name in names if name not in held]:
        raise InputError(
            f"no subject has the field {listed(absent)}; their fields are {listed(found.subject_fields, 30)}"
        )
    names = names + [
        name for name in (*BOUNDS, "naturalWidth", "naturalHeight") if with_bounds and name in held - set(names)
    ]
    values = [[shown(fields.get(name)) for name in names] for fields in found.subjects.values()]
    table = pd.DataFrame(values, index=pd.Index(list(found.subjects), name="task"), columns=names)
    return table.rename(columns={"naturalWidth": "width", "naturalHeight": "height"})


def _field_gold(
    found: Scan, options: Options, tasks: dict[str, Task], questions: dict[str, tuple[Codes, pd.Index]]
) -> "pd.Series[Any]":
    keys = sorted({name if name in tasks else name.split(":")[0] for name in questions})
    if len(keys) != 1:
        raise InputError(f"a subject field is gold for one question; choose among {listed(keys)} with --question")
    renamed = options.renamed
    known: pd.Series[Any] = _subject_table(found, [str(options.gold_from)], False).iloc[:, 0].dropna().rename("truth")
    if tasks[keys[0]].kind != SEVERAL:
        known = known.map(lambda value: renamed.get(fold(value), value))
        return pd.Series(pd.concat({keys[0]: known}, names=["question"]))
    present = known.map(lambda value: {fold(renamed.get(fold(part), part)) for part in value.split(";")})
    ticked = {name: fold(name.split(":", 1)[1]) for name in questions}
    if not set(ticked.values()) & set().union(*present) and ":" not in "".join(options.question):
        raise InputError(
            f"the gold ({listed(known.unique(), 4)}) names none of the options ({listed(ticked.values(), 4)})"
        )
    gold = {
        name: pd.Series([YES if option in given else NO for given in present], known.index)
        for name, option in ticked.items()
    }
    return pd.concat(gold, names=["question"]).rename("truth")


def _marks(found: Scan, drawings: list[str], tools: Tools, options: Options, account: Account) -> pd.DataFrame:
    """A row for each mark, and one without a position for each classification that has none."""
    drawn = pd.concat(found.marks) if found.marks else pd.DataFrame(columns=[*Mark._fields, "answer_id"])
    drawn = drawn[drawn["question"].isin(drawings)].astype({"answer_id": np.int64})
    rows = found.rows
    if (again := rows["answer_id"].duplicated()).any():
        account.drop("same classification_id as an earlier row", int(again.sum()))
        rows, drawn = rows[~again], drawn.drop_duplicates()
    versions = rows.set_index("answer_id")["version"].astype(str)
    drawn = drawn.assign(version=drawn["answer_id"].map(versions)).dropna(subset="version").reset_index(drop=True)
    drawn = with_tools(drawn, tools, account)
    label = drawn["tool"].where(drawn["detail"].isna(), drawn["tool"].astype(str) + ":" + drawn["detail"].astype(str))
    drawn = drawn.assign(label=label.map(spellings(Counter(label), options, account)))
    notes = pd.Index(
        ["; ".join(value for reply in replies for value in reply.values or ()) for replies in found.patterns]
    )
    views = rows[["task", "worker", "time", "answer_id"]].assign(note=notes[rows["pattern"]].array)
    marks = views.rename(columns={"task": "tile"}).merge(drawn, how="left", on="answer_id")
    order = ["tile", "worker", "x", "y", "label", "width", "height", "question", "tool", "detail", "frame", "note"]
    marks = marks[[*order, "time", "answer_id", *["outline"] * bool(marks["outline"].notna().any())]]
    for start, side, other in (("y", "height", "x"), ("x", "width", "y")):
        if (spans := marks[start].isna() & marks[other].notna()).any():
            sizes = {subject: fields.get(f"natural{side.title()}") for subject, fields in found.subjects.items()}
            size = pd.to_numeric(marks["tile"].astype(str).map(sizes), errors="coerce").where(spans)
            marks = marks.assign(
                **{start: marks[start].mask(size.notna(), 0), side: marks[side].mask(size.notna(), size)}
            )
    return marks.astype({"frame": "Int64"} | dict.fromkeys(["x", "y", "width", "height"], "float64"))


def _describe(found: Scan, tasks: dict[str, Task], export: Export) -> None:
    notes = export.account.notes
    if len(versions := sorted(found.rows["version"].unique())) > 1:
        notes.append(f"versions {', '.join(versions)} are read together; see --workflow-version")
    for name, task in tasks.items():
        if n := task.signs[UNKNOWN].total():
            notes.append(f"{name}: left out {counted(n, 'answer')} with a bare index or {quoted(UNKNOWN)}")
        options = sum(question.startswith(name + ":") for question in export.parts)
        if task.kind == SEVERAL:
            notes.append(f"{name}: {counted(options, 'option')} to tick, {counted(task.n_rows, 'row')}")
        elif name in export.parts:
            twice = f"; kept the first where it was asked again ({task.n_twice:,} times)" if task.n_twice else ""
            notes.append(f"{name}: {task.kind}, {counted(task.n_rows, 'row')}{twice}")
        elif task.kind != DRAWING or export.marks is None:
            notes.append(
                f"{name}: {task.kind or 'never answered'}, left out"
                + {DRAWING: "; see convert --marks", FREE: " unless --question asks for it"}.get(task.kind or "", "")
            )
