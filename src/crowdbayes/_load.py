"""Opens saved models of every kind."""

from typing import Any

from crowdbayes.io import archive
from crowdbayes.io.atomic import PathLike
from crowdbayes.models.per_question import PerQuestion
from crowdbayes.models.registry import restore


def load(path: PathLike) -> Any:
    """Opens a model that `save` wrote. No code from the file is run."""
    with archive.opened(path, path) as content:
        if content["model"] != "PerQuestion":
            return restore(content)
        models = {question: restore(part) for question, part in content["models"]}
        model = PerQuestion(list(models.values())[0]._clone())  # noqa: RUF015 (an IndexError marks a damaged file)
        model._models = models
        return model
