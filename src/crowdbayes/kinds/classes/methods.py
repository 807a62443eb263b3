"""The estimators by name."""

from crowdbayes.kinds.classes.bcc import BCC
from crowdbayes.kinds.classes.consensus.estimator import Consensus
from crowdbayes.kinds.classes.dawid_skene import DawidSkene
from crowdbayes.kinds.classes.demographic import DemographicBayes
from crowdbayes.kinds.classes.estimator import Estimator
from crowdbayes.kinds.classes.majority import MajorityVote

METHODS: dict[str, type[Estimator]] = {
    "consensus": Consensus,
    "bcc": BCC,
    "dawid-skene": DawidSkene,
    "demographic": DemographicBayes,
    "majority": MajorityVote,
}
