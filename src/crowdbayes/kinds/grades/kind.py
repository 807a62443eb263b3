"""What the registry knows of grades. They are classes whose `Scheme` has an order, so `Consensus` models them."""

from dataclasses import replace

from crowdbayes.kinds.classes.consensus.estimator import Consensus
from crowdbayes.kinds.classes.kind import KIND as CLASSES

KIND = replace(CLASSES, models=(Consensus,), for_form=None)
