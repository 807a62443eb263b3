"""Reads the files that a command names, and says what became of their rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

import pandas as pd

from crowdbayes._errors import InputError, about, counted, listed, quoted
from crowdbayes._load import load_crowd_model
from crowdbayes.base.model import Model, answer_kind, is_fitted, judge_of
from crowdbayes.base.per_question import PerQuestion, of_question
from crowdbayes.cli.console import say
from crowdbayes.cli.options import DRAWINGS, WHOLES, Describing, Fitting, Meaning, Reading, pairs
from crowdbayes.data import columns
from crowdbayes.data.books import fold, locate_label
from crowdbayes.data.features import texts_in
from crowdbayes.data.gold import declared_in
from crowdbayes.data.numerals import NUMERAL, numbers
from crowdbayes.data.predictions import UNNAMED, by_column
from crowdbayes.io.export import Export
from crowdbayes.io.labels import ROLES, read_labels
from crowdbayes.io.marks import MARKS, OBJECTS, read_drawings, read_marks, read_objects
from crowdbayes.io.options import make_options
from crowdbayes.io.readers import read_export, read_keyed, read_known, read_parts, read_truth, read_workers
from crowdbayes.io.source import Paths, opened
from crowdbayes.io.submissions import IdleColumnError
from crowdbayes.io.tables.sheets import SeveralSheetsError
from crowdbayes.io.wholes import roles_of

Table = TypeVar("Table", pd.DataFrame, "pd.Series[Any]")
SHARED = "encoding", "skip_malformed", "decimal"  # the options that hold for every file of a command
WHOLE = "ticks", "workflow"  # the kinds whose answer is several rows


@dataclass(frozen=True)
class Inputs:
    export: Export
    gold: Any  # these two are a series by task, a table of objects, or None
    truth: Any
    workers: pd.DataFrame | None
    unasked: bool = False  # whether those attributes only came with an export

    @property
    def several(self) -> bool:
        return len(self.export.questions) > 1

    def answers(self) -> pd.DataFrame:
        """For a command that takes one question."""
        if self.several:
            names = listed(self.export.questions, 12)
            raise InputError(f"this takes one question, and the file holds {names}; choose with --question")
        return self.export.answers

    def required_truth(self) -> Any:
        truth = self.gold if self.truth is None else self.truth
        if truth is None:
            raise InputError("this needs known classes: pass --truth or --gold-from")
        return truth

    def for_model(self, model: Any) -> Any:
        return (
            self.export
            if isinstance(model, PerQuestion) or kind_taken(model) in (*WHOLE, *DRAWINGS)
            else self.answers()
        )

    def workers_for(self, model: Any) -> pd.DataFrame | None:
        """Attributes that nobody asked for go only to a model that knows which of them it uses."""
        if not self.unasked or kind_taken(model) in ("classes", "grades"):
            return self.workers
        return self.workers if isinstance(model, Model) and is_fitted(model) and judge_of(model).by else None

    def matching(self, model: Any) -> Any:
        """A saved model, or of one with several questions the part for the only question that was read."""
        if isinstance(model, PerQuestion) and not self.several:
            [place] = locate_label(self.export.questions or [""], model.models_)
            if place < 0:
                raise InputError(f"the model is for the questions {listed(model.models_)}; the answers name none")
            return list(model.models_.values())[int(place)]
        return model


def read_inputs(
    path: Paths,
    reading: Reading,
    *,
    gold: Path | None = None,
    truth: Path | None = None,
    workers: Path | None = None,
    by: Sequence[str] = (),
    whole: bool = False,
    kind: str | None = "classes",
    follow_ups: Any = None,
) -> Inputs:
    """Attributes that `by` names are looked for in the answers' own file, unless there is one for the workers.

    For whole subjects, gold and truth may have several rows for a task. With no kind, labels that could be numbers
    get a note. follow_ups are those to read unless the user names some.
    """
    if gold and reading.gold_from:
        raise InputError("pass --gold or --gold-from, not both")
    options = reading.keywords()
    if kind in (*DRAWINGS, *WHOLES):
        export = (
            read_export(path, **options, kind=kind)
            if kind in WHOLES
            else read_drawings(path, MARKS, ("task", "worker"), options)
        )
        say(export.account)
        known, scored = (file and truth_file(file, reading, kind=kind) for file in (gold, truth))
        return Inputs(
            export,
            known if gold or kind in DRAWINGS else export.gold,
            scored,
            beside(read_workers, workers, reading, "worker") if workers else None,
        )
    if by and workers is None:
        options["attributes"] = list(dict.fromkeys([*(reading.attribute or ()), *by]))
    if follow_ups and not reading.follow_up:
        options["follow_ups"] = follow_ups
    try:
        export = _export(path, options, [file for file in (gold, truth, workers) if file])
    except columns.NoSuchColumnError as error:
        raise InputError(f"{error}; attributes in another file go with --workers" if by else error) from error
    if export.gold is not None:
        _declare(export.gold, reading)
    say(export.account)
    if kind is None:
        _note_numbers(export)
    attributes = export.workers if workers is None else beside(read_workers, workers, reading, "worker")
    known, scored = (None if file is None else _truth_for(export, file, reading, whole) for file in (gold, truth))
    return Inputs(
        export, export.gold if gold is None else known, scored, attributes, not (workers or by or reading.attribute)
    )


def _export(path: Paths, options: dict[str, Any], others: list[Path]) -> Export:
    """A column that a platform's export has no use for may be meant for one of the other files."""
    try:
        return read_export(path, **options)
    except IdleColumnError as error:
        name, plain = options["columns"][error.role], make_options({"encoding": options["encoding"]})
        for other in others:
            with opened(other, {error.role: ""}, replace(plain, columns={error.role: name})) as table:
                found = table.has(name)
            if found:
                rest = {role: own for role, own in options["columns"].items() if role != error.role}
                return _export(path, options | {"columns": rest}, others)
        raise


def _declare(gold: Any, reading: Reading) -> Any:
    gold.attrs["declared"] = [*declared_in(gold), *(reading.new_class or ())]
    return gold


def _note_numbers(export: Export) -> None:
    """1 to 5 may be classes, grades or numbers, and only the user knows."""
    for name in [name for name in export.parts if ":" not in name][:12]:
        labels = (export.parts[name]() if len(export.parts) > 1 else export.answers)["label"].iloc[:100_000]
        labels = pd.Series(labels.dropna().unique()).astype(str)
        numeric = labels[labels.str.fullmatch(NUMERAL)]
        if len(numeric) > max(2, len(labels) / 2):
            say(
                f"  note: the labels{f' of {quoted(name)}' * bool(name)} look like numbers ({listed(numeric, 4)}), and "
                "are taken for classes with no order. Choose with --order for grades, or with --kind numbers, counts "
                "or classes"
            )


def saved_or_new(path: Path | None, fitting: Fitting, meaning: Meaning) -> Any:
    """The model in a file, or else the one that the flags describe, which is not fitted."""
    if path is None:
        return fitting.model(meaning)
    if meaning != Meaning() or replace(fitting, jobs=None) != Fitting():
        raise InputError("a saved model has its own settings; leave out --model, or the flags that describe a new one")
    return load_crowd_model(path)


def beside(read: Callable[..., Table], path: Path, reading: Reading, *roles: str, **options: Any) -> Table:
    """Reads a file that goes with the answers. It may share their column names and sheet name, and need not."""
    named = {role: name for role, name in pairs(reading.column, "--column", str.partition).items() if role in roles}
    read = partial(read, path, **{name: getattr(reading, name) for name in SHARED}, **options)

    def from_sheet(sheet: str | None) -> Table:
        try:
            return read(sheet=sheet, columns=named)
        except columns.NoSuchColumnError:
            return read(sheet=sheet, columns={role: name for role, name in named.items() if role == "truth"})

    try:
        table = from_sheet(None)
    except SeveralSheetsError as doubt:
        if reading.sheet is None or fold(reading.sheet) not in map(fold, doubt.sheets):
            raise
        table = from_sheet(reading.sheet)
    say(table.attrs["account"])
    return table


def truth_file(path: Path, reading: Reading, whole: bool = False, kind: str | None = None) -> Any:
    relabel = pairs(reading.relabel, "--relabel")
    if kind in DRAWINGS:
        return beside(read_objects, path, reading, *OBJECTS, relabel=relabel)
    if kind in WHOLES:
        return beside(read_parts, path, reading, *roles_of(kind), relabel=relabel, kind=kind)
    read = read_known if whole else read_truth
    return _declare(beside(read, path, reading, "task", "question", "truth", relabel=relabel), reading)


def task_table(path: Path, reading: Reading) -> pd.DataFrame:
    return beside(partial(read_keyed, roles=columns.TASKS), path, reading, "task")


def features_file(path: Path, reading: Reading, texts: bool = False, column: str | None = None) -> Any:
    """A folder, a table of numbers, or a Series of texts: the named column, the one named text, or the only one."""
    if path.is_dir():
        return path
    table = task_table(path, reading)
    with about(path):
        if column or (texts and table.shape[1] != 1):
            usual = columns.candidates(list(table.columns), "text", "sentence content body")
            if not column and len(usual) != 1:
                raise InputError(f"the text could be in {listed(table.columns)}; choose with --text-column")
            return table.iloc[:, columns.place_of(list(table.columns), column) if column else usual[0]]
    found = table.iloc[:, 0] if texts else texts_in(table)
    return _numbers(table, path) if found is None else found


def described(describing: Describing, reading: Reading) -> tuple[Any, str | None]:
    """What the flags name, if anything; and the encoder that it needs, if any."""
    if (path := describing.path) is None:
        return None, None
    if describing.images and not path.is_dir():
        raise InputError(f"{path}: no such folder")
    source = features_file(path, reading, bool(describing.texts or describing.encoder), describing.text_column)
    return source, describing.encoder or ("auto" if describing.images or isinstance(source, pd.Series) else None)


def features_table(describing: Describing, reading: Reading, tasks: Any = ()) -> pd.DataFrame | None:
    """As numbers, for a campaign. Images are named as the tasks are, with or without their endings."""
    source, encoder = described(describing, reading)
    if encoder is None and not isinstance(source, Path):
        return cast("pd.DataFrame | None", source)
    from crowdbayes.neural.embeddings import embedded, items_of
    from crowdbayes.neural.encoders import Encoder

    items, kind = items_of(source, tasks)
    return embedded(items, Encoder(encoder, kind), False)


def labels_file(path: Path, reading: Reading) -> pd.DataFrame:
    return beside(read_labels, path, reading, *ROLES, relabel=pairs(reading.relabel, "--relabel"))


def machines_in(
    paths: list[Path] | None, reading: Reading, data: Inputs | None = None, kind: str | None = None
) -> dict[str, Any]:
    """As a keyword, if there are any. Of several files, one that names no machine is named for itself."""
    parts = []
    for path in paths or ():
        if kind in WHOLES:
            table = truth_file(path, reading, kind=kind)
        else:
            table = beside(read_marks, path, reading) if kind in DRAWINGS else labels_file(path, reading)
        if "worker" not in table and kind not in WHOLES and not (data and _names_classes(table, data)):
            table = by_column(table) if kind not in DRAWINGS and (data or "label" in table) else table
        if "worker" not in table:
            table = table.assign(worker=path.stem if len(paths or ()) > 1 else UNNAMED)
        asked = reading.question or (data.export.questions if data and not data.several else None)
        if "question" in table and asked:
            table = table[locate_label(table["question"], asked) >= 0].dropna(axis=1, how="all")
        if table.empty:
            raise InputError(f"{path} holds no predictions" + f" for {listed(asked or ())}" * bool(asked))
        parts.append(table)
    return {"machines": pd.concat(parts, ignore_index=True)} if parts else {}


def _names_classes(table: pd.DataFrame, data: Inputs) -> bool:
    labels = [label for frame in data.export.frames() for label in frame["label"].dropna().astype(str).unique()]
    return bool((locate_label(table.columns.drop("task"), labels) >= 0).any())


def task_prior_file(path: Path | None, reading: Reading) -> pd.DataFrame | None:
    """The p_<class> columns of a result, or else a column for each class."""
    if path is None:
        return None
    table = task_table(path, reading)
    marked = table.filter(regex="^p_").rename(columns=lambda name: name[2:])
    return _numbers(marked if len(marked.columns) else table, path).dropna(how="all")  # of tasks with no label


def _numbers(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    with about(path):
        return pd.DataFrame({name: numbers(table[name], "task").to_numpy() for name in table}, table.index)


def _truth_for(export: Export, path: Path, reading: Reading, whole: bool) -> Any:
    truth = truth_file(path, reading, whole or bool(export.surveys))
    if (gaps := truth == "NA").any() and not any((frame["label"] == "NA").any() for frame in export.frames()):
        say(f"  set aside {counted(int(gaps.sum()), 'row')} of {path.name}: NA, which no answer has")
        truth = truth[~gaps]
    if whole or len(export.questions) > 1 or truth.index.nlevels == 1:
        return truth
    held = truth.index.unique(0)
    part = of_question(truth, (export.questions or held)[0], "it") if export.questions or len(held) == 1 else None
    if part is None:
        raise InputError(f"{path} is for the questions {listed(held)}, which the answers do not name")
    return part


def kind_taken(model: Any) -> str:
    """What a model, or that of each question, takes the answers for."""
    return answer_kind(model.model if isinstance(model, PerQuestion) else model)
