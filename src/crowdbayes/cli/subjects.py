"""How the commands choose a model of whole subjects, and what they say of it."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, counted, listed, quoted
from crowdbayes.base.beside import beside_of
from crowdbayes.cli.console import say
from crowdbayes.cli.inputs import Inputs
from crowdbayes.cli.options import MEASURES, Fitting, Meaning, Reading, Rules, Whole
from crowdbayes.data.replies import UNNAMED
from crowdbayes.io.export import Export
from crowdbayes.io.options import make_options
from crowdbayes.io.zooniverse.workflows import read_design
from crowdbayes.kinds.ticks.plurality import voted
from crowdbayes.kinds.ticks.survey import Survey
from crowdbayes.kinds.workflow import outline
from crowdbayes.kinds.workflow.estimators import SubjectModel, Workflow, blank_start, own_judgement, sheet_of
from crowdbayes.kinds.workflow.marking import truth_marker
from crowdbayes.kinds.workflow.truth import by_subject, known


def survey_model(export: Export, **settings: Any) -> SubjectModel:
    """For an export's survey alone; or, if other questions lead to it, for those too."""
    if len({name.split(":")[0] for name in export.questions}) < 2:
        return Survey(**settings)
    whole = Workflow(**settings)
    _, sheet = sheet_of(whole, export)
    name, start = outline.the_survey(sheet.replies, None, export.surveys), blank_start(whole, export, sheet)
    return Workflow(required=[name], **settings) if name in start.branches else Survey(name, **settings)


def survey_table(model: SubjectModel) -> pd.DataFrame:
    assert isinstance(model, Survey | Workflow)
    return model.table_ if isinstance(model, Survey) else model.survey_table()


def for_answers(data: Inputs, fitting: Fitting, meaning: Meaning, whole: Whole) -> Any:
    """The model for a command that makes one decision for each task, whatever the questions."""
    if fitting.taken in MEASURES or not (data.several or whole.survey or (data.export.surveys and data.export.whole)):
        check_no_survey(whole.nothing)
        return with_rules(fitting.model(meaning), whole)
    return with_rules(new_model(fitting, meaning, whole), whole)


def check_no_survey(nothing: Any) -> None:
    if nothing:
        raise InputError("--nothing does nothing without a survey; pass --survey too, or leave it out")


def new_model(fitting: Fitting, meaning: Meaning, whole: Whole, **more: Any) -> SubjectModel:
    common: dict[str, Any] = {"nothing": whole.nothing or None, "repeats": meaning.repeats, "n_jobs": fitting.jobs}
    if fitting.taken in MEASURES:
        raise InputError(f"a survey or a workflow has choices, and not {fitting.taken}")
    if not whole.survey:
        return Workflow(fitting.model(meaning), **common, **more)
    if replace(meaning, repeats="first") != Meaning() or replace(fitting, jobs=None) != Fitting():
        raise InputError(
            "a survey has its own model, which learns the choices; leave out the flags that describe another"
        )
    return Survey(**common)


def designed(reading: Reading, fitting: Fitting, meaning: Meaning, whole: Whole) -> SubjectModel:
    """For a campaign that has no answers yet: a survey, or the workflow that --workflows describes."""
    if reading.workflows is None or whole.survey:
        return new_model(fitting, meaning, whole)
    design = read_design(reading.workflows, make_options(reading.keywords()), reading.workflow)
    design.check_linked()
    required = [name for name in design.questions if name not in design.optional] or None
    return new_model(fitting, meaning, whole, questions=design.questions, branches=design.branches, required=required)


def with_rules(model: Any, rules: Rules) -> Any:
    """A model, with what --require and --strict say."""
    if rules.require and not isinstance(model, Workflow):
        raise InputError("--require needs a workflow of several questions, such as the model from aggregate --wide")
    if rules.strict and not isinstance(model, SubjectModel):
        raise InputError("--strict needs a survey or a workflow; for one question's classes, use --threshold CLASS=P")
    if rules.require:
        model.set_params(required=rules.require)
    return model.set_params(thresholds={**(model.thresholds or {}), **rules.thresholds}) if rules.strict else model


def describe(model: SubjectModel, data: Inputs) -> None:
    found = own_judgement(model)
    scorer, sheet, results = found.scorer, found.sheet, found.judgement.results
    sizes = (
        counted(len(sheet.reply) - int(0 if (free := beside_of(model).free) is None else free.sum()), "classification"),
        counted(len(found.tasks), "subject"),
    )
    say(f"{type(model).__name__}: {sizes[0]} of {sizes[1]} by {counted(len(sheet.workers), 'worker')}")
    for reason, n in model.dropped_.items():
        say(f"  set aside {n:,}: {reason}")
    for name, own in results.items():
        totals, values = Counter[str](), own.finding.values
        for value, n in zip(values, np.bincount(own.finding.code[own.applies & (own.n_answers > 0)]), strict=False):
            totals.update(
                dict.fromkeys(value if isinstance(value, list) and value else [scorer.word(name, value)], int(n))
            )
        shown = [f"{quoted(word)} {n:,}" for word, n in (+totals).most_common(12)]
        more = f", and {len(+totals) - 12:,} more" * (len(+totals) > 12)
        say(f"  {'choices' if name == UNNAMED else name}: {', '.join(shown)}{more}")
        if gates := scorer.branches.get(name):
            ways = " or ".join(parent if to is None else f"{parent} is {listed(to, 4)}" for parent, to in gates.items())
            say(f"    asked after {ways}; not applicable to {counted(int((~own.applies).sum()), 'subject')}")
    say(f"  {(found.judgement.confidence > 0.95).mean():.0%} of the subjects have a confidence above 0.95")
    plurality = voted(scorer, sheet, *sheet.spans)
    say(f"  a plurality of the votes differs on {int((plurality != found.judgement.label).sum()):,}")
    if data.truth is not None:
        gold = by_subject({} if data.gold is None else known(data.gold, scorer, "the gold"), found.tasks, "the gold")
        marker = truth_marker(scorer, data.truth, found.tasks, len(sheet.reply), np.array([not own for own in gold]))
        ours, theirs = (marker(labels, 0)["accuracy"] for labels in (found.judgement.label, plurality))
        say(f"Of {counted(len(marker.scored), 'subject')}, {ours:.1%} are wholly right, and by plurality {theirs:.1%}.")
