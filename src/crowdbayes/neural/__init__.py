"""BCCNet: a neural network and the crowd model, trained together. It needs the extra `neural`."""

from crowdbayes._errors import optional

optional("torch", "neural")

from crowdbayes.neural.bccnet import BCCNet  # noqa: E402
from crowdbayes.neural.embeddings import embed  # noqa: E402
from crowdbayes.neural.networks import MLP, LeNet5  # noqa: E402

__all__ = ["MLP", "BCCNet", "LeNet5", "embed"]
