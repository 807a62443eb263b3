"""The options that several commands share, each defined once so that names and defaults agree."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import typer

import crowdbayes as cb
from crowdbayes._errors import InputError, one_of, quoted, real

Words = list[str] | None
NUMBERS, DRAWINGS = ("numbers", "counts"), ("points", "boxes")
PERIODS = {"hour": "%H", "day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m", "year": "%Y"}
WHOLES = {"spans": "SpanConsensus", "text": "TextConsensus", "ranks": "RankConsensus", "pairs": "Leaderboard"}
WHOLES["outlines"] = "MarkConsensus"
MEASURES = (*NUMBERS, *DRAWINGS, *WHOLES)  # the kinds that have no classes
KINDS = ("classes", "grades", *MEASURES)


def option(*names: str, help: str, metavar: str | None = None, panel: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel=panel)


_ANSWERS = "A table of answers or a platform's export; or several, which are read as one."
AnswersFile = Annotated[list[Path], typer.Argument(help=_ANSWERS, show_default=False)]
MaybeAnswers = Annotated[list[Path] | None, typer.Argument(help=_ANSWERS)]
CampaignFile = Annotated[Path, typer.Argument(help="The campaign's file.", show_default=False)]
Output = Annotated[
    Path | None, option("--output", "-o", help="A .csv, .tsv, .xlsx, .parquet or .jsonl file.", metavar="FILE")
]
SaveModel = Annotated[Path | None, option(help="Write the fitted model here.", metavar="FILE")]
WorkersOut = Annotated[Path | None, option(help="Write each worker's record here.", metavar="FILE")]
Plot = Annotated[Path | None, option(help="Draw the result into a .png, .svg or .pdf file.", metavar="FILE")]
ModelFile = Annotated[Path, option(help="A model from --save-model.", metavar="FILE")]
MaybeModel = Annotated[
    Path | None, option(help="A model from --save-model, to use in place of a new one.", metavar="FILE")
]
Gold = Annotated[Path | None, option(help="Known labels that the fit learns from.", metavar="FILE")]
Truth = Annotated[Path | None, option(help="Known labels that only score the result.", metavar="FILE")]
Workers = Annotated[Path | None, option(help="The workers' attributes.", metavar="FILE")]
TaskPrior = Annotated[Path | None, option(help="Probabilities by task, as predict writes.", metavar="FILE")]
Machines = Annotated[
    list[Path] | None, option(help="Classifiers' labels or probabilities, whose worth is learned.", metavar="FILE")
]
RandomGold = Annotated[
    Path | None, option(help="Known labels. Those of a random sample correct the totals.", metavar="FILE")
]
Order = Annotated[Words, option(help="A grade, lowest first; or all of them, with commas between.", metavar="LABEL")]
MinAnswers = Annotated[int | None, option(help="No task retires on fewer answers; 1 by default.", metavar="N")]
MaxAnswers = Annotated[int | None, option(help="A task undecided after this many needs an expert.", metavar="N")]
Budget = Annotated[float | None, option(help="The mean answers a task to spend.", metavar="X")]
Error = Annotated[float | None, option(help="The share of wrong labels to aim at, such as 0.05.", metavar="E")]
NewTasks = Annotated[
    Path | None, option(help="Tasks to announce, with any columns image, audio, video or text.", metavar="FILE")
]
Survey = Annotated[bool, option("--survey", help="The answers are ticks: any number of choices a task.")]
Wide = Annotated[bool, option("--wide", help="Judge each task's questions together, with their branches.")]
Nothing = Annotated[
    Words, option(help="The survey's choice for a blank, if its name does not say so.", metavar="CHOICE")
]
Within = Annotated[float | None, option(help="How near a point must be to a true one.", metavar="X")]
Seed = Annotated[int, option(help="For the random choices.", metavar="N")]
Jobs = Annotated[int | None, option(help="Threads; all cores by default. It never changes a result.", metavar="N")]


def _reading(help: str, metavar: str | None = None, *names: str) -> Any:
    return option(*names, help=help, metavar=metavar, panel="Reading")


@dataclass(frozen=True)
class Reading:
    encoding: Annotated[str, _reading("Of every text file with no byte order mark.", "NAME")] = "utf-8"
    sheet: Annotated[str | None, _reading("Of the answers' workbook, and of others if in doubt.", "NAME")] = None
    skip_malformed: Annotated[bool, _reading("Set malformed rows aside.", None, "--skip-malformed")] = False
    decimal: Annotated[str | None, _reading("point or comma, where 1.250 could be either.", "MARK")] = None
    no_header: Annotated[bool, _reading("The answers have none; columns are named 1, 2, ...", None, "--no-header")] = (
        False
    )
    worker_per_file: Annotated[bool, _reading("Each file of answers is one worker's.", None, "--worker-per-file")] = (
        False
    )
    follow_up: Annotated[Words, _reading("A column that describes a survey's choice in its row.", "NAME")] = None
    column: Annotated[Words, _reading("The column for task, worker, label, time or truth.", "ROLE=NAME")] = None
    layout: Annotated[str, _reading("long, wide or auto.", "NAME")] = "auto"
    attribute: Annotated[Words, _reading("A column of the answers that describes the worker.", "NAME")] = None
    keep: Annotated[Words, _reading("A field of the tasks to carry into the result.", "NAME")] = None
    relabel: Annotated[Words, _reading("Read one label as another.", "OLD=NEW")] = None
    workflow: Annotated[str | None, _reading("A Zooniverse workflow's id or name.", "ID")] = None
    workflow_version: Annotated[Words, _reading("Such as 51.40, 51 or all.", "VERSION")] = None
    workflows: Annotated[Path | None, _reading("Zooniverse's workflows export, for branches and wordings.", "FILE")] = (
        None
    )
    question: Annotated[Words, _reading("The questions to read; all by default.", "NAME")] = None
    gold_from: Annotated[str | None, _reading("expert, or a field of the tasks that holds gold.", "NAME")] = None
    new_class: Annotated[Words, _reading("A class or choice of the gold that no worker gave.", "NAME")] = None

    def keywords(self) -> dict[str, Any]:
        """As `read_export` takes them."""
        names = ("encoding", "sheet", "skip_malformed", "layout", "keep", "workflow", "question", "gold_from")
        return {name: getattr(self, name) for name in names} | {
            "columns": pairs(self.column, "--column", str.partition),
            "relabel": pairs(self.relabel, "--relabel"),
            "workflows": self.workflows,
            "attributes": self.attribute,
            "decimal": self.decimal,
            "header": not self.no_header,
            "worker_per_file": self.worker_per_file,
            "follow_ups": self.follow_up,
            "workflow_version": self.workflow_version,
        }


def _meaning(help: str, metavar: str, *names: str) -> Any:
    return option(*names, help=help, metavar=metavar, panel="What the labels mean")


@dataclass(frozen=True)
class Meaning:
    abstain: Annotated[Words, _meaning("A label that names no class, such as dont_know.", "LABEL")] = None
    classes: Annotated[Words, _meaning("A class; by default, all that are named.", "NAME", "--class")] = None
    label_class: Annotated[Words, _meaning("The class that a label points to.", "LABEL=CLASS")] = None
    class_prior: Annotated[Words, _meaning("A fixed proportion for each class, or uniform.", "CLASS=P")] = None
    repeats: Annotated[str, _meaning("Of a worker's answers to one task: first, last or all.", "WHICH")] = "first"

    def keywords(self) -> dict[str, Any]:
        """As the estimators take them."""
        prior = "uniform" if self.class_prior == ["uniform"] else numbers_by_class(self.class_prior, "--class-prior")
        return {
            "abstain": self.abstain or None,
            "classes": self.classes or None,
            "label_classes": pairs(self.label_class, "--label-class") or None,
            "class_prior": prior or None,
            "repeats": self.repeats,
        }


def _fitting(help: str, metavar: str) -> Any:
    return option(help=help, metavar=metavar, panel="Model")


@dataclass(frozen=True)
class Method:
    method: Annotated[str, _fitting("consensus, bcc, dawid-skene, demographic or majority.", "NAME")] = "consensus"
    by: Annotated[Words, _fitting("An attribute of the workers to learn from.", "COLUMN")] = None
    n_iter: Annotated[int | None, _fitting("The most iterations.", "N")] = None
    jobs: Jobs = None

    @property
    def attributes(self) -> list[str]:
        return [name.strip() for names in self.by or () for name in names.split("+")]

    def model(self, meaning: Meaning) -> Any:
        from crowdbayes.kinds.classes.methods import METHODS

        model = METHODS[one_of("--method", self.method, METHODS)](**meaning.keywords(), n_jobs=self.jobs)
        for name, value in (("by", self.attributes or None), ("n_iter", self.n_iter)):
            if value is not None and name not in model.get_params():
                raise InputError(f"--method {self.method} takes no --{name.replace('_', '-')}; consensus does")
            if value is not None:
                model.set_params(**{name: value})
        return model


Confirm = Annotated[Words, _meaning("A task whose known number is right, though far from every answer.", "TASK")]
Kind = Annotated[str | None, _meaning(f"One of {', '.join(KINDS)}; classes by default.", "NAME")]


@dataclass(frozen=True)
class Fitting(Method):
    """The model, with the kind of answer."""

    kind: Kind = None
    order: Annotated[Words, _meaning("A grade, lowest first; or all of them, with commas between.", "LABEL")] = None
    tolerance: Annotated[
        str | None, _meaning("How far off a number may be and count as right, as in 2 or 10%.", "X")
    ] = None
    confirm: Confirm = None

    @property
    def taken(self) -> str | None:
        """The kind of answer that the flags name, if any."""
        kind = None if self.kind is None else one_of("--kind", self.kind.casefold(), KINDS)
        if kind == "grades" and not self.order:
            raise InputError("--kind grades needs --order, as in --order none,minor,severe")
        if self.order and kind not in (None, "grades"):
            raise InputError(f"--order is for grades, and not for --kind {kind}")
        if self.tolerance is not None and kind not in NUMBERS:
            raise InputError("--tolerance needs --kind numbers or counts")
        if self.confirm and kind not in NUMBERS:
            raise InputError("--confirm needs --kind numbers or counts")
        return "grades" if self.order else kind

    @property
    def grades(self) -> Words:
        if self.order and len(self.order) == 1:
            return [grade.strip() for grade in self.order[0].split(",")]
        return self.order or None

    def model(self, meaning: Meaning) -> Any:
        if (kind := self.taken) in MEASURES:
            return self._measure(str(kind), meaning)
        model = super().model(meaning)
        if self.order and self.method != "consensus":
            raise InputError(f"--method {self.method} takes no --order; consensus does")
        return model.set_params(order=self.grades) if self.order else model

    def _measure(self, kind: str, meaning: Meaning) -> Any:
        idle: dict[str, Any] = {"--method": self.method != "consensus", "--by": self.by, "--n-iter": self.n_iter}
        idle |= {"--class": meaning.classes, "--label-class": meaning.label_class, "--class-prior": meaning.class_prior}
        idle["--abstain"] = kind not in NUMBERS and meaning.abstain
        if given := [flag for flag, value in idle.items() if value]:
            raise InputError(f"--kind {kind} has its own model, which takes no {given[0]}")
        common: dict[str, Any] = {"repeats": meaning.repeats, "n_jobs": self.jobs}
        if kind in (*DRAWINGS, "outlines"):
            return cb.MarkConsensus(shape=kind, **common)
        if kind in WHOLES:
            return getattr(cb, WHOLES[kind])(**common)
        return cb.NumberConsensus(
            counts=kind == "counts",
            tolerance=self.tolerance,
            abstain=meaning.abstain or None,
            confirmed=self.confirm or None,
            **common,
        )


@dataclass(frozen=True)
class Policy:
    threshold: Annotated[Words, option(help="One number, 0.95 by default; or CLASS=P for each.", metavar="P")] = None
    min_answers: MinAnswers = None
    max_answers: MaxAnswers = None
    certificate: Annotated[Path | None, option(help="From certify; it sets the three above.", metavar="FILE")] = None

    def keywords(self) -> dict[str, Any]:
        """As `retire` takes them."""
        words = self.threshold or []
        plain = len(words) == 1 and "=" not in words[0]
        return {
            "threshold": number(words[0], "--threshold") if plain else numbers_by_class(words, "--threshold") or None,
            "min_answers": self.min_answers,
            "max_answers": self.max_answers,
            "certificate": None if self.certificate is None else cb.Certificate.load(self.certificate),
        }


def _whole(help: str, metavar: str | None = None, *names: str) -> Any:
    return option(*names, help=help, metavar=metavar, panel="Whole subjects")


@dataclass(frozen=True)
class Rules:
    require: Annotated[Words, _whole("A question that must be settled; by default all that most answer.", "NAME")] = (
        None
    )
    strict: Annotated[Words, _whole("A stricter threshold, once anyone has named this choice.", "CHOICE=P")] = None

    @property
    def thresholds(self) -> dict[str, float]:
        return numbers_by_class(self.strict, "--strict")


@dataclass(frozen=True)
class Whole(Rules):
    survey: Annotated[bool, _whole("The answers are ticks: any number of choices a task.", None, "--survey")] = False
    nothing: Nothing = None


def _serving(help: str, metavar: str) -> Any:
    return option(help=help, metavar=metavar, panel="Service")


@dataclass(frozen=True)
class Serving:
    host: Annotated[str, _serving("The address to listen on.", "ADDRESS")] = "127.0.0.1"
    port: Annotated[int, _serving("0 takes any that is free.", "N")] = 8000
    media: Annotated[Path | None, _serving("Holds the files that the tasks' media name.", "FOLDER")] = None


@dataclass(frozen=True)
class Following:
    dry_run: Annotated[bool, option("--dry-run", help="Say what would be done, and change nothing anywhere.")] = False
    shadow: Annotated[bool, option("--shadow", help="Record what would retire, and leave the project be.")] = False
    once: Annotated[bool, option("--once", help="Catch up and stop, with no service.")] = False
    poll: Annotated[float, option(help="How often to ask for news.", metavar="SECONDS")] = 10.0
    public_url: Annotated[str | None, option(help="Where the platform reaches this service.", metavar="URL")] = None
    question: Annotated[Words, option(help="The questions to judge; all by default.", metavar="NAME")] = None


def _starting(help: str, metavar: str) -> Any:
    return option(help=help, metavar=metavar, panel="If the campaign does not exist yet")


@dataclass(frozen=True)
class Starting:
    budget: Annotated[float | None, _starting("The mean answers a task to spend.", "X")] = None
    error: Annotated[float | None, _starting("The share of wrong labels to aim at, such as 0.05.", "E")] = None
    max_answers: Annotated[int | None, _starting("No task gets more; by default the project's limit.", "N")] = None
    abstain: Annotated[Words, _starting("A choice that names no class, such as Not sure.", "LABEL")] = None


def _describing(help: str, metavar: str) -> Any:
    return option(help=help, metavar=metavar, panel="Features")


@dataclass(frozen=True)
class Describing:
    features: Annotated[
        Path | None, _describing("A table of numbers by task, or a folder of small images or sound clips.", "PATH")
    ] = None
    images: Annotated[Path | None, _describing("Images named by task, for a pretrained encoder.", "FOLDER")] = None
    texts: Annotated[Path | None, _describing("A table of texts by task, for a pretrained encoder.", "FILE")] = None
    text_column: Annotated[str | None, _describing("Which column of that, if it is not named text.", "NAME")] = None
    encoder: Annotated[str | None, _describing("A model's name on the Hugging Face hub, or its folder.", "NAME")] = None

    @property
    def path(self) -> Path | None:
        given = [path for path in (self.features, self.images, self.texts) if path]
        if len(given) > 1 or (not given and (self.encoder or self.text_column)):
            raise InputError("pass one of --features, --images and --texts")
        return given[0] if given else None


def _counting(help: str, metavar: str | None = None, *names: str) -> Any:
    return option(*names, help=help, metavar=metavar, panel="Totals")


BY_FIELD = "A field of the tasks to count by. For dates, add :hour, :day, :week, :month or :year."
FieldsFile = Annotated[Path | None, _counting("The tasks' fields, if the answers' file lacks them.", "FILE")]
IsRandom = Annotated[
    bool | None,
    _counting(
        "Whether the gold is a random sample. By default, only one that was drawn here.",
        None,
        "--random-gold/--picked-gold",
    ),
]


@dataclass(frozen=True)
class Counting:
    by: Annotated[Words, _counting(BY_FIELD, "FIELD")] = None
    tasks: FieldsFile = None
    confidence: Annotated[float, _counting("Of the intervals.", "P")] = 0.9
    random_gold: IsRandom = None

    @staticmethod
    def parted(word: str) -> tuple[str, str]:
        """A field, and its period or ""."""
        field, _, period = word.rpartition(":")
        return (field, period.lower()) if field and period.lower() in PERIODS else (word, "")

    def reading(self, reading: Reading) -> Reading:
        """With the fields that must be kept from the answers."""
        fields = [] if self.tasks else [self.parted(word)[0] for word in self.by or ()]
        return replace(reading, keep=list(dict.fromkeys([*(reading.keep or ()), *fields])) or None)


@dataclass(frozen=True)
class Writing:
    """`Command` gives these to each command that writes a table."""

    raw_csv: Annotated[bool, option("--raw-csv", help="Put no apostrophe before cells that look like formulas.")] = (
        False
    )


_GROUP = typer.Option(parser=str)  # a stand-in, which `Command` replaces with the group's own options
Reads = Annotated[Reading, _GROUP]
Means = Annotated[Meaning, _GROUP]
Fits = Annotated[Fitting, _GROUP]
Stops = Annotated[Policy, _GROUP]
Ruled = Annotated[Rules, _GROUP]
Wholly = Annotated[Whole, _GROUP]
Serves = Annotated[Serving, _GROUP]
Follows = Annotated[Following, _GROUP]
Describes = Annotated[Describing, _GROUP]
Counts = Annotated[Counting, _GROUP]
Starts = Annotated[Starting, _GROUP]
GROUPS: dict[str | None, Any] = {"reading": Reading, "meaning": Meaning, "fitting": Fitting, "policy": Policy}
GROUPS |= {"writing": Writing, "describing": Describing, "counting": Counting}
GROUPS |= {"rules": Rules, "whole": Whole, "serving": Serving, "following": Following, "starting": Starting}


def pairs(words: Words, flag: str, split: Any = str.rpartition) -> dict[str, str]:
    parts = [split(word, "=") for word in words or ()]
    for left, equals, right in parts:
        if not equals:
            raise InputError(f"{flag} takes two things joined by =, not {quoted(left + right)}")
    return {left: right for left, _, right in parts}


def radius(within: float | None) -> float | None:
    return None if within is None else real("--within", within, 0, float("inf"), "()")


def number(word: str, flag: str) -> float:
    try:
        return float(word)
    except ValueError:
        raise InputError(f"{flag} takes a number such as 0.95, not {quoted(word)}") from None


def numbers_by_class(words: Words, flag: str) -> dict[str, float]:
    return {name: number(word, flag) for name, word in pairs(words, flag).items()}
