"""Opens saved models of every kind."""

from typing import Any

from crowdbayes._errors import InputError
from crowdbayes.io import archive
from crowdbayes.io.atomic import PathLike
from crowdbayes.models.base import Estimator
from crowdbayes.models.kinds import MEASURES, measure_from
from crowdbayes.models.measures import Measure
from crowdbayes.models.per_question import PerQuestion, of_models
from crowdbayes.models.registry import restore
from crowdbayes.models.subjects.estimators import KINDS, SubjectModel, restore_subjects


def load(path: PathLike, *, network: Any = None) -> Any:
    """Opens a model that `save` wrote. No code from the file is run.

    Args:
        network: For a BCCNet with an architecture of your own, a module of that architecture.
    """
    with archive.opened(path, path) as content:
        if content["model"] == "BCCNet":
            from crowdbayes.neural.bccnet import restore_net

            return restore_net(content, network)
        if network is not None:
            raise InputError(f"{path} holds a {content['model']}, which has no network")
        return _crowd_model(content)


def load_crowd_model(path: PathLike) -> Estimator | PerQuestion | SubjectModel | Measure[Any]:
    """As load, but of a BCCNet only the part that judges answers, which needs no PyTorch."""
    with archive.opened(path, path) as content:
        return _crowd_model(content["crowd"] if content["model"] == "BCCNet" else content)


def _crowd_model(content: dict[str, Any]) -> Estimator | PerQuestion | SubjectModel | Measure[Any]:
    if content["model"] in MEASURES:
        return measure_from(content)
    if content["model"] in KINDS:
        return restore_subjects(content)
    if content["model"] != "PerQuestion":
        return restore(content)
    return of_models({question: restore(part) for question, part in content["models"]})
