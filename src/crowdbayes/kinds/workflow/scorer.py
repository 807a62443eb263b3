"""What a workflow's fit learns, as prediction, retirement and campaigns use it: one judgement for each subject."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self, cast

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, about, listed, quoted
from crowdbayes.base.codec import decoded
from crowdbayes.base.sheet import Examine, Judgement, Sheet
from crowdbayes.base.traits import Kin
from crowdbayes.data.books import fold
from crowdbayes.data.replies import ANY, JOIN, NOTHING, Branches, Reply, parsed, written
from crowdbayes.io import archive
from crowdbayes.kernels.arrays import Flags, Offsets, Reals
from crowdbayes.kinds.ticks.part import TickPart
from crowdbayes.kinds.workflow.branches import ordered, with_ancestors
from crowdbayes.kinds.workflow.choices import ChoicePart
from crowdbayes.kinds.workflow.parts import Finding, Value

Part = TickPart | ChoicePart
NOT_APPLICABLE = "not applicable"
# Once anyone has seen something, blank takes this confidence, and so many who saw nothing for each who did and beyond.
SURE_BLANK, PER_SIGHTING, BEYOND = 0.99, 2, 2


class Result(NamedTuple):
    """One question's place in the judgement of some subjects."""

    finding: Finding
    applies: Flags  # whether the labels of the earlier questions lead to it
    reach: Reals  # the probability that the truth does
    n_answers: Offsets

    @property
    def confidence(self) -> Reals:
        return np.where(self.applies, self.reach * self.finding.confidence, 1 - self.reach)


class Findings(NamedTuple):
    """Of all questions together."""

    labels: Callable[[Any], Any]  # of some of the subjects
    confidence: Reals  # that all of it is right
    risk: Reals  # the chance that it is not, weighted by what would be missed
    floor: Reals  # the confidence that it must exceed, whatever the threshold; 1 if it cannot retire yet
    results: dict[str, Result]

    @property
    def label(self) -> Any:
        """JSON text, by required question: a class, a list, or null if not applicable. Absent without answers."""
        return self.labels(slice(None))


@dataclass(frozen=True, eq=False)
class SubjectScorer:
    parts: dict[str, Part]
    branches: Branches
    required: list[str]
    thresholds: dict[str, float] = field(default_factory=dict)  # by folded choice, or question:choice
    n_jobs: int | None = None
    stands_for: str | None = None  # what the only question is called among several, if it has no name here

    @classmethod
    def from_content(cls, content: dict[str, Any]) -> Self:
        parts = {
            name: ChoicePart.from_content(own) if "model" in own else decoded(TickPart, own)
            for name, own in content["parts"]
        }
        return cls(parts, content["branches"], content["required"])

    def content(self) -> dict[str, Any]:
        parts = [(name, part.content()) for name, part in self.parts.items()]
        return {"parts": parts, "branches": self.branches, "required": self.required}

    def fingerprint(self) -> str:
        """The same for two scorers only if they make the same decisions."""
        parts = [
            [name, part.scorer.fingerprint() if isinstance(part, ChoicePart) else part.content()]
            for name, part in self.parts.items()
        ]
        return archive.fingerprint([parts, self.branches, sorted(self.required), sorted(self.thresholds.items())])

    @cached_property
    def order(self) -> list[str]:
        return ordered(list(self.parts), self.branches)

    @property
    def surveys(self) -> list[str]:
        return [name for name, part in self.parts.items() if isinstance(part, TickPart)]

    @cached_property
    def deciding(self) -> "SubjectScorer":
        """Without the questions that no decision depends on."""
        needed = with_ancestors(self.required, self.branches)
        return replace(self, parts={name: part for name, part in self.parts.items() if name in needed})

    def errors(self, workers: Sequence[str], kin: Kin | None = None) -> Reals:
        """How often each one errs on a required question, on average."""
        return np.asarray(np.mean([self.parts[name].errors(workers, kin) for name in self.required], axis=0))

    def check(self, replies: Sequence[Reply]) -> None:
        """Refuses a label that a question does not have."""
        if not any(name in reply for reply in replies for name in self.parts) and replies:
            raise InputError(
                f"the model is for the questions {listed(self.parts)}; the answers are to {listed(replies[0])}"
            )
        for name, part in self.parts.items():
            if isinstance(part, ChoicePart):
                with about(f"question {quoted(name)}"):
                    for value in {written(reply[name]) for reply in replies if name in reply}:
                        part.plain(*parsed([value]))

    def leads(self, parent: str, labels: list[str] | None, value: Value) -> bool:
        """Whether a result of one question passes a gate."""
        if labels is None or value is None:
            return labels is None
        if isinstance(value, str):
            return fold(value) in map(fold, labels)
        part = self.parts[parent]
        assert isinstance(part, TickPart)
        named = {ANY, *value} if value else {NOTHING, part.blank}
        return not set(map(fold, named)).isdisjoint(map(fold, labels))

    def outcome(self, reply: Mapping[str, Any]) -> dict[str, Value]:
        """What one reply, or an expert, says that the subject is: for each question that it answers or rules out."""
        said: dict[str, Value] = {}
        for name in self.order:
            gates = self.branches.get(name, {})
            ways = [
                said[one] is not None and self.leads(one, to, said[one]) for one, to in gates.items() if one in said
            ]
            if reply.get(name, "") is None or (gates and len(ways) == len(gates) and not any(ways)):
                said[name] = None
            elif name in reply:
                with about(f"question {quoted(name)}"):
                    if (value := self.parts[name].plain(reply[name])) is not None:
                        said[name] = value
        return said

    def label(self, said: Mapping[str, Value]) -> str:
        return written({name: said[name] for name in self.required if name in said})

    def word(self, question: str, value: Value) -> str:
        part = self.parts[question]
        if isinstance(value, list) and isinstance(part, TickPart):
            return JOIN.join(value) or part.blank
        return NOT_APPLICABLE if value is None else str(value)

    def shown(self, labels: Any) -> dict[str, Any]:
        """The column label, for people to read; and if several questions are required, a column for each."""
        codes, distinct = pd.factorize(np.asarray(labels, object))
        said = [{name: self.word(name, value) for name, value in one.items()} for one in parsed(distinct)] + [{}]
        columns = {name: [one.get(name) for one in said] for name in self.required}
        whole = [" | ".join(f"{name}: {one[name]}" for name in self.required if name in one) or None for one in said]
        columns = {"label": columns[self.required[0]]} if len(columns) == 1 else columns | {"label": whole}
        return {name: np.array(values, object)[codes] for name, values in columns.items()}


class Examiner:
    """Judges any spans of one sheet. With gold, which has an entry for each subject, the spans must be all of them."""

    def __init__(self, scorer: SubjectScorer, sheet: Sheet, gold: Sequence[Mapping[str, Any]] = ()) -> None:
        self.scorer, self.sheet, self._gold = scorer, sheet, gold
        self._answered = {name: sheet.counter([name in reply for reply in sheet.replies]) for name in scorer.parts}

    def __call__(self, starts: Offsets, ends: Offsets, with_probas: bool = False) -> Findings:
        findings = {name: judge(starts, ends, with_probas) for name, judge in self._judges.items()}
        return self.combined(findings, starts, ends)

    def combined(self, findings: Mapping[str, Finding], starts: Offsets, ends: Offsets) -> Findings:
        scorer, n = self.scorer, len(starts)
        results: dict[str, Result] = {}
        for name in scorer.order:
            applies, reach = self._reached(name, results, n)
            results[name] = Result(findings[name], applies, reach, self._answered[name](starts, ends))
        confidence, risk, floor = np.ones(n), np.zeros(n), np.zeros(n)
        for name in scorer.required:
            own = results[name]
            confidence *= np.where(own.applies, own.finding.confidence, 1)
            risk += own.applies * np.maximum(own.finding.risk - (1 - own.finding.confidence), 0)
            if not set(scorer.branches.get(name, ())) <= set(scorer.required):  # else its parents' doubt has counted
                confidence *= np.where(own.applies, own.reach, 1 - own.reach)
            floor[own.applies & (own.n_answers == 0)] = 1
            if name in self._sightings:
                floor = np.maximum(floor, self._blank_floor(name, own, starts, ends))
        for level, counter in self._stricter:
            floor = np.maximum(floor, level * (counter(starts, ends) > 0))
        return Findings(partial(self._labels, results), confidence, risk + 1 - confidence, floor, results)

    @cached_property
    def _judges(self) -> dict[str, Any]:
        judges = {}
        for name, part in self.scorer.parts.items():
            with about(f"question {quoted(name)}"):
                judges[name] = part.judge(self.sheet, name, [one.get(name) for one in self._gold], self.scorer.n_jobs)
        return judges

    @cached_property
    def _sightings(self) -> dict[str, Any]:
        """By survey: counts those who saw something."""
        counters = {}
        for name in self.scorer.required:
            if isinstance(part := self.scorer.parts[name], TickPart):
                replies = part.coded(self.sheet.values(name))
                counters[name] = self.sheet.counter(np.append(np.diff(replies.indptr), 0)[replies.code] > 0)
        return counters

    @cached_property
    def _stricter(self) -> list[tuple[float, Any]]:
        """For each threshold of its own: counts those who named a choice that has it."""
        if not (thresholds := self.scorer.thresholds):
            return []

        def level(reply: Reply) -> float:
            named = [
                (name, choice)
                for name, value in reply.items()
                for choice in ([value] if isinstance(value, str) else value)
            ]
            keys = [key for name, choice in named for key in (choice, f"{name}:{choice}")]
            return max((thresholds.get(fold(key), 0.0) for key in keys), default=0.0)

        levels = np.array([level(reply) for reply in self.sheet.replies])
        return [(own, self.sheet.counter(levels == own)) for own in sorted(set(thresholds.values()))]

    def _blank_floor(self, name: str, own: Result, starts: Offsets, ends: Offsets) -> Reals:
        saw, n = self._sightings[name](starts, ends), ends - starts
        blank = ~own.applies | np.array([not value for value in own.finding.values], bool)[own.finding.code]
        early = n < (cast(TickPart, self.scorer.parts[name]).enough or np.inf)
        return np.asarray(
            (blank & (saw > 0)) * np.where(early & (n - saw < PER_SIGHTING * saw + BEYOND), 1, SURE_BLANK)
        )

    def _reached(self, name: str, results: Mapping[str, Result], n: int) -> tuple[Flags, Reals]:
        if not (gates := self.scorer.branches.get(name)):
            return np.ones(n, bool), np.ones(n)
        applies, reach = np.zeros(n, bool), np.zeros(n)
        for parent, labels in gates.items():
            before, finding = results[parent], results[parent].finding
            leading = np.array([self.scorer.leads(parent, labels, value) for value in finding.values], bool)
            # A parent that nobody answered rules nothing out.
            applies |= before.applies & (leading[finding.code] | (before.n_answers == 0))
            if labels is None:
                reach += before.reach
            elif isinstance(self.scorer.parts[parent], ChoicePart):
                reach += before.reach * (finding.probas @ leading)
            else:
                reach += before.reach * np.where(leading[finding.code], finding.confidence, 1 - finding.confidence)
        return applies, np.minimum(reach, 1)

    def _labels(self, results: Mapping[str, Result], rows: Any) -> Any:
        key, codes = cast(Any, 0), {}
        for name in self.scorer.required:
            own = results[name]
            codes[name] = np.where(own.applies, np.where(own.n_answers > 0, own.finding.code, -1), -2)[rows].astype(
                np.int64
            )
            _, first, key = np.unique(key * (len(own.finding.values) + 2) + codes[name], True, True)

        def label(at: int) -> str:
            found = {name: int(code[at]) for name, code in codes.items() if code[at] != -1}
            return written({name: None if c < 0 else results[name].finding.values[c] for name, c in found.items()})

        return np.array([label(at) for at in first.tolist()], object)[key]


def examiner(scorer: SubjectScorer, sheet: Sheet) -> Examine:
    """For decisions, which need only the required questions."""
    examine = Examiner(scorer.deciding, sheet)

    def judged(starts: Offsets, ends: Offsets) -> Judgement:
        found = examine(starts, ends)
        return Judgement(found.labels, found.confidence, found.floor, found.risk)

    return judged
