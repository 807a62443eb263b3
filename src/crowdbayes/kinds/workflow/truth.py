"""What is known of whole subjects."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, listed, nearest, quoted
from crowdbayes.data.books import fold, locate, text, words
from crowdbayes.data.replies import YES, is_missing, means_nothing, one_set, ticked
from crowdbayes.kinds.ticks.part import TickPart
from crowdbayes.kinds.workflow.scorer import NOT_APPLICABLE, SubjectScorer

Known = dict[str, dict[str, Any]]  # by task and question: a class, a list of choices, or None for not applicable


def known(truth: Any, scorer: SubjectScorer, what: str) -> Known:
    """From a Series by task, or by (question, task). A survey's choices are in one cell, or each in a row."""
    if isinstance(truth, Mapping):
        truth = pd.Series(truth, dtype=object)
    if not isinstance(truth, pd.Series):
        raise InputError(f"{what} must be a Series indexed by task, or by (question, task), as read_truth returns")
    tasks = words(truth.index.get_level_values(-1)).tolist()
    if truth.index.nlevels > 1:
        questions = words(truth.index.get_level_values(0)).tolist()
    else:
        questions = [_only(scorer, what)] * len(truth)
    names, found = _names(scorer, set(questions), what), defaultdict[str, dict[str, Any]](dict)
    cells, options = defaultdict[tuple[str, str], list[Any]](list), dict[tuple[str, str], str]()
    for question, task, value in zip(questions, tasks, truth.tolist(), strict=True):
        if question not in names or is_missing(value):
            continue
        (name, option), own = names[question], found[task]
        if isinstance(value, str) and fold(value) == NOT_APPLICABLE:
            own[name] = None
        elif isinstance(scorer.parts[name], TickPart) and option is None:
            cells[task, name].append(value)
        elif option is not None and fold(options.setdefault((task, question), value)) == fold(value):
            own[name] = [*(own.get(name) or ()), *[option] * (fold(value) == YES)]
        elif option is not None or fold(own.setdefault(name, text(value))) != fold(value):
            both = options.get((task, question), own.get(name)), value
            raise InputError(f"{what} gives task {quoted(task)} conflicting classes ({listed(both)}); keep one")
    for (task, name), given in cells.items():
        found[task][name] = one_set(given, task, what, getattr(scorer.parts[name], "nothing", ()))
    return dict(found)


def strange_choices(
    truth: Iterable[Mapping[str, Any]], scorer: SubjectScorer, replies: Iterable[Mapping[str, Any]], declared: Any
) -> dict[str, list[str]]:
    """The choices of some gold that neither the model nor these replies have, each with those that its survey has."""
    truth, replies, found = list(truth), list(replies), dict[str, list[str]]()
    for name, part in scorer.parts.items():
        if isinstance(part, TickPart):
            usual = {*filter(None, part.choices), *map(text, declared)}
            usual.update(choice for reply in replies if reply.get(name) for choice in ticked(reply[name]))
            folded, given = set(map(fold, usual)), dict.fromkeys(one for own in truth for one in own.get(name) or ())
            strange = [one for one in given if fold(one) not in folded and not means_nothing(one, part.nothing)]
            found |= dict.fromkeys(strange, sorted(usual))
    return found


def check_choices(
    truth: Iterable[Mapping[str, Any]],
    scorer: SubjectScorer,
    replies: Iterable[Mapping[str, Any]],
    declared: Any,
    what: str,
) -> None:
    """A slip in the gold would become a species of its own, with full confidence."""
    for choice, usual in strange_choices(truth, scorer, replies, declared).items():
        raise InputError(
            f"in {what}, {quoted(choice)} is a choice that no worker gave{nearest(choice, usual)}; correct it, or "
            "declare that it is new (--new-class, choices= or new_choices)"
        )


def by_subject(truth: Known, tasks: pd.Index, what: str) -> list[dict[str, Any]]:
    """For each task, what is known of it; it may be nothing."""
    places, entries = locate(tasks, pd.Index(list(truth), dtype=object)), [*truth.values(), {}]
    if truth and len(tasks) and (places < 0).all():
        raise InputError(
            f"no task of {what} ({listed(truth, 3)}) is among the answers' tasks ({listed(tasks, 3)}); "
            "check that both use the same ids"
        )
    return [entries[place] for place in places.tolist()]


def true_labels(truth: Any, scorer: SubjectScorer, tasks: pd.Index, what: str) -> Any:
    """By task, its label as a judgement would give it; or None, where that is not wholly known."""
    entries = by_subject(known(truth, scorer, what), tasks, what)
    return np.array([whole_label(scorer, own) for own in entries], object)


def whole_label(scorer: SubjectScorer, own: Mapping[str, Any]) -> str | None:
    said = scorer.outcome(own) if own else {}
    return scorer.label(said) if said.keys() >= set(scorer.required) else None


def _only(scorer: SubjectScorer, what: str) -> str:
    for names in (scorer.required, [name for name in scorer.surveys if name in scorer.required]):
        if len(names) == 1:
            return names[0]
    raise InputError(f"with several questions, {what} must be indexed by (question, task): give it a question column")


def _names(scorer: SubjectScorer, given: set[str], what: str) -> dict[str, tuple[str, str | None]]:
    """For each question of the truth, the model's; and the option, if it is a yes or no for one."""
    own, names = {fold(name): name for name in scorer.parts}, dict[str, tuple[str, str | None]]()
    heads = {name.split(":")[0] for name in given}
    if len(heads) > 1:  # the survey is the one that has been named, or else the one with options
        named = {name for name in heads if scorer.stands_for and fold(name) == fold(scorer.stands_for)}
        heads = named or {name.split(":")[0] for name in given if ":" in name}
    for question in given:
        head, _, option = question.partition(":")
        if fold(question) in own:
            names[question] = own[fold(question)], None
        elif own.get(fold(head)) in scorer.surveys:
            names[question] = own[fold(head)], option
        elif list(own.values()) == scorer.surveys and len(own) == 1 and heads == {head}:
            names[question] = scorer.surveys[0], option or None
    if given and not names:
        raise InputError(
            f"{what} is for the questions {listed(sorted(given))}, and the model for {listed(scorer.parts)}"
        )
    return names
