"""What the registry knows of text."""

from crowdbayes.base.registry import Kind
from crowdbayes.kinds.text.estimator import TextConsensus

KIND = Kind(models=(TextConsensus,), most_rehearsed=2_000)
