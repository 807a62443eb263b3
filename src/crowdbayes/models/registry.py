"""The estimators by name."""

from typing import Any

from crowdbayes._errors import InputError, quoted
from crowdbayes.models.base import Estimator, with_fit
from crowdbayes.models.bcc import BCC
from crowdbayes.models.consensus.estimator import Consensus
from crowdbayes.models.dawid_skene import DawidSkene
from crowdbayes.models.demographic import DemographicBayes
from crowdbayes.models.majority import MajorityVote

METHODS: dict[str, type[Estimator]] = {
    "consensus": Consensus,
    "bcc": BCC,
    "dawid-skene": DawidSkene,
    "demographic": DemographicBayes,
    "majority": MajorityVote,
}


def restore(content: dict[str, Any]) -> Estimator:
    return with_fit(unfitted(content), content["fit"])


def unfitted(content: dict[str, Any]) -> Estimator:
    for estimator in METHODS.values():
        if estimator.__name__ == content["model"]:
            return estimator(**content["params"])
    raise InputError(f"the file holds a {quoted(content['model'])}, which is no model that this release can use here")
