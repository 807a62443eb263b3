"""What the labels mean: the classes, and the class that each label points to."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import AbsenceWarning, InputError, listed, nearest, quoted, warn
from crowdbayes.data.books import as_list, book_of, locate, locate_label, text
from crowdbayes.kernels.arrays import Codes, Reals
from crowdbayes.kernels.sequential import decide

MOST_LABELS, MOST_GRADES = 5_000, 200


@dataclass(frozen=True)
class Scheme:
    classes: pd.Index
    labels: pd.Index
    label_class: Codes  # -1 for an abstention
    idle: tuple[str, ...] = ()  # declared abstentions that nobody gave: accepted later, and carrying no evidence
    rank: Codes | None = None  # of each class, from 0, if they are grades

    @property
    def pointing(self) -> Reals:
        """(labels, classes): 1 where the label names the class."""
        return np.asarray((self.label_class[:, None] == np.arange(len(self.classes))).astype(float))

    @property
    def shown(self) -> Codes:
        """The classes' codes in the order in which a person expects them."""
        return np.argsort(np.arange(len(self.classes)) if self.rank is None else self.rank).astype(np.int32)

    @property
    def gaps(self) -> Reals:
        """(labels, classes): by how many grades the label is above the class. It is 0 for an abstention."""
        assert self.rank is not None
        return np.asarray((self.rank[self.label_class, None] - self.rank) * (self.label_class >= 0)[:, None], float)

    def nearness(self, power: float = 1.0) -> Reals:
        """As pointing, but among grades a miss costs its size to this power. The misses still average 0."""
        if self.rank is None:
            return self.pointing
        costs = np.abs(self.gaps) ** power
        return np.asarray((self.label_class >= 0)[:, None] - costs / costs[costs > 0].mean())

    def support(self, probas: Reals) -> Reals:
        """What a task's label has most of: probability or, among grades, nearness. That makes it their median."""
        if self.rank is None:
            return probas
        return np.asarray(probas @ (len(self.rank) - np.abs(self.rank[:, None] - self.rank)))

    def decide(self, probas: Reals) -> tuple[Codes, Codes]:
        """Each task's label, and how many classes tie for that."""
        return decide(self.support(probas))

    def label_codes(self, labels: pd.Index) -> Codes:
        """The code of each label, or -1 for one that carries no evidence."""
        codes = locate_label(labels, self.labels)
        unknown = labels[(codes < 0) & (locate_label(labels, self.idle) < 0)]
        if len(unknown):
            raise InputError(
                f"the model has never seen the label {listed(unknown)}; it knows {listed(self.labels)}. "
                "Correct the label, or fit again with it among classes, abstain or label_classes"
            )
        return codes

    def named_by(self, values: Any) -> Codes:
        """The class that each value names, by itself or as a label that points to it; or -1."""
        codes = locate_label(values, self.classes)
        pointed = np.append(self.label_class, -1)[locate_label(values, self.labels)]
        return np.where(codes >= 0, codes, pointed).astype(np.int32)

    def class_codes(self, values: pd.Index, what: str) -> Codes:
        """As named_by, but a value that names none is refused."""
        codes = self.named_by(values)
        if (codes < 0).any():
            like = nearest(values[codes < 0][0], self.classes)
            raise InputError(
                f"{what} names {listed(values[codes < 0])}, but the classes are {listed(self.classes)}{like}"
            )
        return codes


def declared(settings: Any) -> Any:
    """The classes that an estimator's settings name, or None."""
    return getattr(settings, "order", None) if settings.classes is None else settings.classes


def scheme_for(settings: Any, given: pd.Index, gold: pd.Index | None = None) -> Scheme:
    """As make_scheme, with an estimator's settings."""
    if (order := getattr(settings, "order", None)) is None:
        return make_scheme(given, gold, settings.classes, settings.abstain, settings.label_classes)
    grades = as_list(order)
    if isinstance(order, set | frozenset) or not 2 <= len(book_of(grades)) == len(grades) <= MOST_GRADES:
        raise InputError(
            f"order must list from 2 to {MOST_GRADES} classes, lowest first and each once, not {listed(grades)}"
        )
    scheme = make_scheme(given, gold, declared(settings), settings.abstain, settings.label_classes, "order")
    return replace(scheme, rank=graded(scheme.classes, grades).rank)


def graded(classes: pd.Index, order: Any) -> Scheme:
    """Of these classes, in this sequence, each its own label."""
    rank = locate_label(classes, grades := as_list(order))
    if sorted(rank) != list(range(len(grades))):
        raise InputError(f"order lists {listed(grades)}, but the classes are {listed(classes)}")
    return Scheme(classes, classes, np.arange(len(classes), dtype=np.int32), rank=rank)


def make_scheme(
    given: pd.Index,
    gold: pd.Index | None = None,
    classes: Any = None,
    abstain: Any = None,
    label_classes: Mapping[Any, Any] | None = None,
    setting: str = "classes",
) -> Scheme:
    """From the labels that workers gave, the distinct gold values, and the user's declarations."""
    check_few(given, "the answers have")
    check_few(gold, "the gold has")
    if label_classes is not None and not isinstance(label_classes, Mapping):
        raise InputError('label_classes must map labels to classes, as in {"minor": "damaged"}')
    mapping, abstentions = dict(label_classes or {}), as_list(abstain)
    abstains = locate_label(given, abstentions) >= 0
    idle = [value for value, code in zip(abstentions, locate_label(abstentions, given), strict=True) if code < 0]
    if idle:
        warn(f"no answer has the abstain label {listed(idle)}; the labels are {listed(given)}", AbsenceWarning)

    def targets(values: Any) -> list[Any]:
        images = list(mapping.values())
        return [
            images[at] if at >= 0 else value for value, at in zip(values, locate_label(values, mapping), strict=True)
        ]

    if classes is None:
        names = targets(given[~abstains]) + list(mapping.values())
        names += _others(targets([] if gold is None else gold), book_of(names))
    else:
        names = as_list(classes)
        if len(book_of(names)) < len(names):
            raise InputError(f"classes lists a class twice, or an empty one: {listed(names)}")
    book = book_of(names, like=given)
    if not len(book):
        raise InputError("no answer names a class; shorten abstain, or declare classes")
    both = book[locate_label(book, abstentions) >= 0]
    if len(both):
        raise InputError(f"{quoted(both[0])} is listed in abstain, but is also a class of the gold or the settings")

    spoken = [*given, *_others(list(mapping), given)]
    spoken += _others(list(book), book_of(targets(spoken)))  # a class that no label points to is its own label
    labels = book_of(spoken, like=given)
    label_class = locate_label(targets(labels), book)
    abstaining = locate(labels, given[abstains]) >= 0
    label_class[abstaining] = -1
    stray = labels[(label_class < 0) & ~abstaining]
    if len(stray):
        raise InputError(
            f"the label {listed(stray)} names none of the classes ({listed(book)}); "
            f"add it to {setting}, abstain or label_classes"
        )
    return Scheme(book.rename("label"), labels.rename("label"), label_class, tuple(text(value) for value in idle))


def check_few(labels: pd.Index | None, what: str) -> None:
    if labels is not None and len(labels) > MOST_LABELS:
        raise InputError(
            f"{what} {len(labels):,} different labels ({listed(labels, 3)}), and the limit is {MOST_LABELS:,}; "
            "check that the label column does not hold ids or free text. Numbers need NumberConsensus, or "
            "--kind numbers"
        )


def _others(values: list[Any], book: pd.Index) -> list[Any]:
    return [value for value, code in zip(values, locate_label(values, book), strict=True) if code < 0]
