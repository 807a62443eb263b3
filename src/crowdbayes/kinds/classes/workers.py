"""What a fit says about each worker."""

import numpy as np
import pandas as pd

from crowdbayes.kernels.arrays import Reals
from crowdbayes.kinds.classes.fitted import Fit


def worker_summary(fit: Fit, right: Reals | None = None, wrong: Reals | None = None) -> pd.DataFrame:
    """Accuracy among the answers that name a class, as a Beta(right, wrong) with its 95% interval.

    By default these are the expected counts of right and wrong answers under Jeffreys' prior.
    """
    given = fit.given
    total, named = given.sum(axis=1), given[:, fit.scorer.scheme.label_class >= 0].sum(axis=1)
    if right is None or wrong is None:
        hits = fit.hits
        right, wrong = hits + 0.5, np.maximum(named - hits, 0) + 0.5
    columns = {
        "n_answers": np.rint(total).astype(np.int64),
        **accuracy_columns(right, wrong),
        "abstention_rate": np.rint(total - named) / np.maximum(np.rint(total), 1),
    }
    return pd.DataFrame(columns, index=fit.scorer.workers)


def accuracy_columns(right: Reals, wrong: Reals) -> dict[str, Reals]:
    from scipy.special import betaincinv

    low, high = (betaincinv(right, wrong, level) for level in (0.025, 0.975))
    return {"accuracy": right / (right + wrong), "accuracy_low": low, "accuracy_high": high}


def confusion_frame(fit: Fit, matrices: Reals) -> pd.DataFrame:
    """(workers, labels, classes) in crowd-kit's shape."""
    index = pd.MultiIndex.from_product([fit.scorer.workers, fit.scorer.scheme.labels], names=["worker", "label"])
    return pd.DataFrame(matrices.reshape(len(index), -1), index=index, columns=fit.scorer.scheme.classes.rename(None))
