"""What the report says about a survey: the choices found, which are confused, and the doubtful subjects."""

from collections.abc import Iterator
from typing import Any, cast

import numpy as np
import pandas as pd

from crowdbayes.base.brief import MOST_ROWS, Brief
from crowdbayes.data.books import fold, locate, text
from crowdbayes.data.replies import JOIN, UNNAMED
from crowdbayes.kinds.ticks.part import TickPart
from crowdbayes.kinds.ticks.plurality import tally, voted
from crowdbayes.kinds.ticks.survey import Survey
from crowdbayes.kinds.workflow.estimators import own_judgement
from crowdbayes.kinds.workflow.marking import truth_marker
from crowdbayes.kinds.workflow.results import Judged
from crowdbayes.kinds.workflow.truth import by_subject, known
from crowdbayes.pictures.embedding import Embedded, embedded
from crowdbayes.pictures.style import figure, short

MOST_CHOICES, MOST_DRAWN = 100, 24


def alone(brief: Brief) -> Iterator[Brief]:
    """One section, whatever else the answers are to."""
    name = cast(Survey, brief.model).question or ""
    yield brief._replace(name=name, gold=of_survey(brief.gold, name), truth=of_survey(brief.truth, name))


def of_survey(values: Any, name: str) -> Any:
    """The part of some gold or truth that is about one survey, or its options."""
    if values is None or not name or not isinstance(getattr(values, "index", None), pd.MultiIndex):
        return values
    part = values[[fold(text(question).split(":")[0]) == fold(name) for question in values.index.get_level_values(0)]]
    return part if len(part) else None


def section(brief: Brief) -> dict[str, Any]:
    model, gold, truth, tasks = cast(Survey, brief.model), brief.gold, brief.truth, brief.tasks
    found = own_judgement(model)
    part, confidence = found.scorer.parts[UNNAMED], found.judgement.confidence
    assert isinstance(part, TickPart)
    table, plurality = model.table_, voted(found.scorer, found.sheet, *found.sheet.spans)
    choices, confusions = _choices(found, table, part), model.confusions_
    return {
        "template": "kinds/ticks/section.html",
        "n_answers": int(table["n_answers"].groupby(level=0).first().sum()),
        "sure": float((confidence > 0.95).mean()),
        "blank": float((table["choice"] == part.blank).sum() / len(found.tasks)),
        "n_found": int((choices["n"] > 0).sum()),
        "n_classes": len(choices),
        "classes": choices.head(MOST_CHOICES).to_dict("records"),
        "n_differ": int((plurality != found.judgement.label).sum()),
        "confusions": confusions.head(MOST_ROWS).reset_index().to_dict("records"),
        "picture": _picture(confusions, choices["name"][:MOST_DRAWN].tolist()),
        "uncertain": _doubtful(found, model.labels_, part, tasks),
        "scores": None if truth is None else _scores(found, plurality, gold, truth),
    }


def _choices(found: Judged, table: pd.DataFrame, part: TickPart) -> pd.DataFrame:
    finding, votes = found.judgement.results[UNNAMED].finding, tally(part, found.sheet, UNNAMED, *found.sheet.spans)
    named = pd.Series(np.array(votes.choices, object)[votes.choice])
    columns = {
        "n": table["choice"].value_counts(),
        "sure": table["choice"][table["confidence"] > 0.95].value_counts(),
        "plurality": named[votes.wins].value_counts(),
        "ticked": named.value_counts(),
    }
    frame = pd.DataFrame(columns).reindex(finding.options[:-1]).fillna(0)
    return frame.sort_values(["n", "ticked"], ascending=False, kind="stable").rename_axis("name").reset_index()


def _picture(confusions: pd.DataFrame, names: list[str]) -> Embedded | None:
    if len(confusions) < 2:
        return None
    worst = confusions.index.get_level_values(1)[confusions.index.get_level_values(0).isin(names)].unique()
    given = [*names, *(name for name in worst[:MOST_DRAWN] if name not in names)][: MOST_DRAWN + 12]
    shares = confusions["share"].unstack().reindex(index=names, columns=given).fillna(0)
    with figure(min(3.5 + 0.25 * len(given), 9.5), 2 + 0.2 * len(names)) as picture:
        axes = picture.subplots()
        image = axes.imshow(100 * shares.to_numpy(), cmap="Blues", aspect="auto", vmin=0)
        axes.set_xticks(range(len(given)), [short(name, 18) for name in given], rotation=90)
        axes.set_yticks(range(len(names)), [short(name, 18) for name in names])
        axes.set(xlabel="the name that it gets", ylabel="what is there, commonest first")
        picture.colorbar(image, cax=axes.inset_axes((1.02, 0, 0.03, 1)), label="per cent of its sightings")
    return embedded(picture)


def _doubtful(found: Judged, labels: "pd.Series[Any]", part: TickPart, kept: Any) -> list[dict[str, Any]]:
    sheet, finding, rows = found.sheet, found.judgement.results[UNNAMED].finding, []
    chosen = np.argsort(found.judgement.confidence, kind="stable")[:MOST_ROWS]
    places = np.full(len(chosen), -1) if kept is None else locate(found.tasks[chosen], kept.index)
    for subject, place in zip(chosen.tolist(), places, strict=True):
        replies = [sheet.replies[at][UNNAMED] for at in sheet.reply[sheet.indptr[subject] : sheet.indptr[subject + 1]]]
        given = pd.Series([JOIN.join(part.plain(reply) or ()) or part.blank for reply in replies]).value_counts()
        chances = pd.Series(finding.probas[subject], finding.options).nlargest(3)
        rows.append(
            {
                "task": found.tasks[subject],
                "fields": [] if place < 0 else kept.iloc[place].dropna().tolist(),
                "label": labels.iloc[subject],
                "best": list(chances[chances >= 0.05].items()),
                "given": list(given.head(4).items()),
            }
        )
    return rows


def _scores(found: Judged, plurality: Any, gold: Any, truth: Any) -> dict[str, Any] | None:
    entries = by_subject({} if gold is None else known(gold, found.scorer, "the gold"), found.tasks, "the gold")
    if not (scored := np.array([not own for own in entries])).any():
        return None
    marker = truth_marker(found.scorer, truth, found.tasks, len(found.sheet.reply), scored)
    return {"plurality": marker(plurality, 0)["accuracy"]}
