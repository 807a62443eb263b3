"""Opens saved models of every kind."""

from typing import Any

from crowdbayes._errors import InputError
from crowdbayes.base.model import Model, model_from
from crowdbayes.base.per_question import PerQuestion, of_models
from crowdbayes.io import archive
from crowdbayes.io.atomic import PathLike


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


def load_crowd_model(path: PathLike) -> Model | PerQuestion:
    """As load, but of a BCCNet only the part that judges answers, which needs no PyTorch."""
    with archive.opened(path, path) as content:
        return _crowd_model(content["crowd"] if content["model"] == "BCCNet" else content)


def _crowd_model(content: dict[str, Any]) -> Model | PerQuestion:
    if content["model"] != "PerQuestion":
        return model_from(content)
    return of_models({question: model_from(part) for question, part in content["models"]})
