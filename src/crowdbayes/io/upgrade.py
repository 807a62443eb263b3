"""Brings what an earlier release stored in a model file up to today's form. Nothing behind this knows of versions."""

from collections.abc import Iterator
from typing import Any

import numpy as np

_SHEETS = "Survey", "Workflow", "NumberConsensus", "MarkConsensus"


def upgrade(content: dict[str, Any], version: int) -> dict[str, Any]:
    for model in _models(content):
        if version < 5 and model["model"] in _SHEETS:
            model["beside"] = {}
            name, empty = ("amounts", None) if "results" in model["fit"] else ("diagnoses", list[str]())
            model["fit"][name] = empty
        elif version < 5:
            _upgrade_classes(model["model"], model["fit"])
    return content


def _upgrade_classes(name: str, fit: dict[str, Any]) -> None:
    details, probas = fit["details"], fit["probas"]
    # Without a record of the gold, it is what the model is certain of. Vote shares are certain far too often.
    certain = np.flatnonzero((np.count_nonzero(probas, axis=1) == 1) & (name != "MajorityVote"))
    gold = details.setdefault("gold", certain)
    details.setdefault("unruled", np.full((len(gold), probas.shape[1]), np.nan))  # what the crowd said of it is lost
    if name == "Consensus":
        n = len(fit["workers"])
        usual = {"trust": np.ones(n), "share": np.ones(n), "copy_group": np.full(n, -1), "changed": np.zeros(n, bool)}
        usual["matrices"] = np.exp(fit["tables"]["table"][:-1])
        fit["details"] = usual | {"measured": details["dependence"]} | details


def _models(content: Any) -> Iterator[dict[str, Any]]:
    """The fitted ones, and those within them."""
    if isinstance(content, dict) and content.get("fit") and "params" in content:
        yield content
    if isinstance(content, dict | list | tuple):
        for inner in content.values() if isinstance(content, dict) else content:
            yield from _models(inner) if isinstance(inner, dict | list | tuple) else ()
