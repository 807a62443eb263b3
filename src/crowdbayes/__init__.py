"""Turn noisy crowd answers into labels. The names below are public; every submodule but neural and maps is private."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crowdbayes._errors import CrowdWarning as CrowdWarning
    from crowdbayes._errors import InputError as InputError
    from crowdbayes._load import load as load
    from crowdbayes.data.answers import Answers as Answers
    from crowdbayes.data.simulation import simulate as simulate
    from crowdbayes.evaluation.metrics import evaluate as evaluate
    from crowdbayes.evaluation.replay import replay as replay
    from crowdbayes.evaluation.study import study as study
    from crowdbayes.io.readers import read_answers as read_answers
    from crowdbayes.io.readers import read_export as read_export
    from crowdbayes.io.readers import read_truth as read_truth
    from crowdbayes.io.readers import read_workers as read_workers
    from crowdbayes.models.bcc import BCC as BCC
    from crowdbayes.models.consensus.estimator import Consensus as Consensus
    from crowdbayes.models.dawid_skene import DawidSkene as DawidSkene
    from crowdbayes.models.demographic import DemographicBayes as DemographicBayes
    from crowdbayes.models.majority import MajorityVote as MajorityVote
    from crowdbayes.models.per_question import PerQuestion as PerQuestion
    from crowdbayes.report.page import write_report as write_report
    from crowdbayes.report.plots import plot as plot
    from crowdbayes.retirement.audit import certify as certify
    from crowdbayes.retirement.campaign import Campaign as Campaign
    from crowdbayes.retirement.certificate import Certificate as Certificate
    from crowdbayes.retirement.rule import retire as retire

_HOMES = {
    "Answers": "data.answers",
    "BCC": "models.bcc",
    "Campaign": "retirement.campaign",
    "Certificate": "retirement.certificate",
    "Consensus": "models.consensus.estimator",
    "CrowdWarning": "_errors",
    "DawidSkene": "models.dawid_skene",
    "DemographicBayes": "models.demographic",
    "InputError": "_errors",
    "MajorityVote": "models.majority",
    "PerQuestion": "models.per_question",
    "certify": "retirement.audit",
    "evaluate": "evaluation.metrics",
    "load": "_load",
    "plot": "report.plots",
    "read_answers": "io.readers",
    "read_export": "io.readers",
    "read_truth": "io.readers",
    "read_workers": "io.readers",
    "replay": "evaluation.replay",
    "retire": "retirement.rule",
    "simulate": "data.simulation",
    "study": "evaluation.study",
    "write_report": "report.page",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
