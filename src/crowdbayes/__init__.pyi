from . import maps as maps
from . import neural as neural
from ._errors import CrowdWarning as CrowdWarning
from ._errors import InputError as InputError
from ._load import load as load
from .campaign.project import Campaign as Campaign
from .data.answers import Answers as Answers
from .data.simulation import simulate as simulate
from .evaluation.metrics import evaluate as evaluate
from .evaluation.replay import replay as replay
from .evaluation.study import study as study
from .io.readers import read_answers as read_answers
from .io.readers import read_export as read_export
from .io.readers import read_truth as read_truth
from .io.readers import read_workers as read_workers
from .models.bcc import BCC as BCC
from .models.consensus.estimator import Consensus as Consensus
from .models.dawid_skene import DawidSkene as DawidSkene
from .models.demographic import DemographicBayes as DemographicBayes
from .models.majority import MajorityVote as MajorityVote
from .models.per_question import PerQuestion as PerQuestion
from .report.page import write_report as write_report
from .report.plots import plot as plot
from .retirement.audit import certify as certify
from .retirement.certificate import Certificate as Certificate
from .retirement.policy import retire as retire

__version__: str
