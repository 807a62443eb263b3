"""Draws a result of any sort."""

import pandas as pd
from matplotlib.figure import Figure

from crowdbayes._errors import InputError
from crowdbayes.evaluation.rehearsal import Rehearsal
from crowdbayes.io.atomic import PathLike
from crowdbayes.kinds.classes.metrics import Evaluation
from crowdbayes.kinds.classes.plots import draw_reliability
from crowdbayes.pictures.style import save
from crowdbayes.pictures.totals import draw_totals, is_totals
from crowdbayes.report.plots import draw_rehearsal
from crowdbayes.studies.plots import draw_replay, draw_study
from crowdbayes.studies.replay import Replay
from crowdbayes.studies.study import Study


def plot(result: Study | Rehearsal | Replay | Evaluation | pd.DataFrame, path: PathLike | None = None) -> Figure:
    """Draws the result of `study`, `rehearse`, `replay`, `evaluate` or `totals`, and saves it if there is a path."""
    if isinstance(result, Study):
        picture = draw_study(result)
    elif isinstance(result, Rehearsal):
        picture = draw_rehearsal(result)
    elif isinstance(result, Replay):
        picture = draw_replay(result)
    elif isinstance(result, Evaluation):
        picture = draw_reliability(result)
    elif is_totals(result):
        picture = draw_totals(result)
    else:
        raise InputError(
            f"plot draws the result of study, rehearse, replay, evaluate or totals, not a {type(result).__name__}"
        )
    if path is not None:
        save(picture, path)
    return picture
