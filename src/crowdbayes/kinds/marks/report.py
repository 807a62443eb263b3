"""What the report says about marks."""

from typing import Any, cast

import numpy as np

from crowdbayes.base.brief import MOST_ROWS, Brief
from crowdbayes.data.marks import checked_marks
from crowdbayes.kinds.marks.drawings import draw_marks
from crowdbayes.kinds.marks.estimator import MarkConsensus
from crowdbayes.kinds.marks.scores import object_scores
from crowdbayes.pictures.embedding import embedded
from crowdbayes.pictures.style import draw_workers, figure

MOST_DRAWN = 4  # images


def section(brief: Brief) -> dict[str, Any]:
    model, marks = cast(MarkConsensus, brief.model), checked_marks(brief.data)
    table, objects = model.table_, model.objects_
    real, doubted = objects[objects["confidence"] > 0.5], table.nsmallest(MOST_ROWS, "confidence")
    with figure(9.5, 3.2) as picture:
        left, right = picture.subplots(1, 2)
        left.hist(objects["confidence"], np.linspace(0, 1, 21))
        left.set(title="Candidates by their chance of being real", xlabel="confidence", ylabel="candidates")
        draw_workers(right, model.workers_, "miss_rate", "false_marks")
    drawn = doubted.index[doubted.index.isin(objects["task"])][:MOST_DRAWN]
    with figure(9.5, 4.2 * -(-len(drawn) // 2) + 0.4) as gallery:
        keys: dict[str, Any] = {}
        for at, task in enumerate(drawn, 1):
            axes = gallery.add_subplot(-(-len(drawn) // 2), 2, at)
            keys |= {key.get_label(): key for key in draw_marks(axes, model, objects, marks, task)}
        gallery.legend(list(keys.values()), list(keys), loc="outside upper center", ncols=5)
    expected = table["expected_objects"].sum()
    labels = ", ".join(f"{name} {n:,}" for name, n in real["label"].value_counts()[:12].items())
    found = {
        "about": f"{len(real):,} objects are above 0.5{f' ({labels})' * ('label_confidence' in objects)}. "
        f"With doubtful ones in part, and those that all missed, about {expected:,.0f} are expected.",
        "picture": embedded(picture),
        "gallery": embedded(gallery) if len(drawn) else None,
        "workers_note": "False marks are per image. Scatter is the size of a usual error in one coordinate"
        + ", as a share of the box" * (model.shape_ == "boxes")
        + ".",
    }
    if brief.truth is not None and (scores := object_scores(model, brief.truth, gold=brief.gold)):
        found["trust"] = (
            f"On {scores['n_tasks']:,} images whose truth the fit never saw, matched at {scores['rule']}: precision "
            f"{scores['precision']:.3f}, recall {scores['recall']:.3f}, F1 {scores['f1']:.3f}."
        )
    return found
