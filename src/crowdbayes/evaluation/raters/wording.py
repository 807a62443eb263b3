"""What the figures of agreement mean for the data at hand, in sentences."""

import numpy as np
import pandas as pd

from crowdbayes import __version__
from crowdbayes._errors import counted, quoted
from crowdbayes.base.ratings import Ratings

DOMINANT, GAP = 0.7, 0.15  # of the answers in one class; by which AC1 then exceeds kappa
RELIABLE, TENTATIVE = 0.8, 0.667  # as Krippendorff (2004) advises
NAMES = {
    "nominal": "for nominal data",
    "ordinal": "for ordinal data",
    "interval": "for interval data",
    "sets": "with the Jaccard distance",
}
WHY = {
    "nominal": "it takes any number of raters and missing answers",
    "ordinal": "it counts a near miss between grades for less than a far one",
    "interval": "it goes by the size of the differences",
    "sets": "it gives credit for the ticks that two raters share",
}
CITED = {
    "krippendorff_alpha": (
        "Krippendorff, K. (2004). Content Analysis: An Introduction to Its Methodology, 2nd edition. Sage."
    ),
    "cohen_kappa": (
        "Cohen, J. (1960). A coefficient of agreement for nominal scales. Educational and Psychological "
        "Measurement, 20, 37-46."
    ),
    "cohen_kappa_quadratic": (
        "Cohen, J. (1968). Weighted kappa: Nominal scale agreement provision for scaled disagreement or "
        "partial credit. Psychological Bulletin, 70, 213-220."
    ),
    "fleiss_kappa": (
        "Fleiss, J. L. (1971). Measuring nominal scale agreement among many raters. Psychological Bulletin, "
        "76, 378-382."
    ),
    "gwet_ac1": (
        "Gwet, K. L. (2008). Computing inter-rater reliability and its variance in the presence of high "
        "agreement. British Journal of Mathematical and Statistical Psychology, 61, 29-48."
    ),
    "icc": (
        "Shrout, P. E., and Fleiss, J. L. (1979). Intraclass correlations: Uses in assessing rater "
        "reliability. Psychological Bulletin, 86, 420-428."
    ),
}
TITLES = {
    "cohen_kappa": "Cohen's kappa (Cohen, 1960)",
    "cohen_kappa_quadratic": "Cohen's kappa with quadratic weights (Cohen, 1968)",
    "fleiss_kappa": "Fleiss' kappa (Fleiss, 1971)",
    "gwet_ac1": "Gwet's AC1 (Gwet, 2008)",
    "icc": "the intraclass correlation ICC(1,1) (Shrout and Fleiss, 1979)",
}


def advice(paired: Ratings, table: pd.DataFrame) -> str:
    level, (value, low, high) = paired.level, table.loc["krippendorff_alpha"].to_numpy(float)
    if np.isnan(value):
        return "All answers are the same, so no figure can tell agreement from chance. Report the plain agreement."
    why = WHY.get(level.name, "it gives credit for the part that two answers share")
    said = f"Report Krippendorff's alpha {_name(paired)}, since {why}. It is {value:.2f} ({low:.2f} to {high:.2f}), "
    if value >= RELIABLE:
        said += f"and {RELIABLE} or more is usually called reliable."
    elif value >= TENTATIVE:
        said += f"which allows tentative conclusions; {RELIABLE} is usually called reliable."
    else:
        said += f"under the {TENTATIVE} that is usually asked for even tentative conclusions."
    if (rest := dominated(paired, table)) is not None:
        share, plain = np.mean(paired.label == rest), table["estimate"]["agreement"]
        said += (
            f" Two raters agree on {plain:.0%} of the tasks, but {share:.0%} of the answers are "
            f"{quoted(level.words[rest])}, so most of that would come by chance, and kappa and alpha rest on the few "
            f"other answers. Gwet's AC1, {table['estimate']['gwet_ac1']:.2f}, is not lowered by that. Report both, "
            "with the agreement by class."
        )
    return said


def dominated(paired: Ratings, table: pd.DataFrame) -> int | None:
    """The class that makes kappa low, if one does."""
    if "gwet_ac1" not in table.index:
        return None
    counts, figures = np.bincount(paired.label), table["estimate"]
    lowers = counts.max() > DOMINANT * counts.sum() and figures["gwet_ac1"] - figures["fleiss_kappa"] > GAP
    return int(counts.argmax()) if lowers else None


def methods(paired: Ratings, table: pd.DataFrame, confidence: float) -> str:
    sizes, n_workers, level = paired.sizes[paired.sizes > 0], len(np.unique(paired.worker)), paired.level.name
    each = f"{sizes.min()}" if sizes.min() == sizes.max() else f"{sizes.min()} to {sizes.max()}"

    def stated(name: str) -> str:
        value, low, high = table.loc[name].to_numpy(float)
        return "not defined" if np.isnan(value) else f"{value:.2f} ({confidence:.0%} CI {low:.2f} to {high:.2f})"

    two = n_workers == 2
    more = {"nominal": ["cohen_kappa" if two else "fleiss_kappa"], "interval": ["icc"]}
    others = (more | {"ordinal": ["cohen_kappa_quadratic" if two else "icc"]}).get(level, [])
    others += ["gwet_ac1"] * (dominated(paired, table) is not None)
    said = (
        f"{counted(n_workers, 'rater')} rated {counted(len(sizes), 'item')}, with {each} ratings of each. "
        f"Krippendorff's alpha {_name(paired)} (Krippendorff, 2004) was {stated('krippendorff_alpha')}"
        + "".join(f", and {TITLES[name]} was {stated(name)}" for name in others)
        + "."
    )
    if level != "interval":
        said += f" Two ratings of an item were identical in {table['estimate']['agreement']:.1%} of cases."
    said += f" Intervals are percentile bootstrap intervals over the items, computed with crowdbayes {__version__}."
    return "\n\n".join([said, *(CITED[name] for name in ("krippendorff_alpha", *others))])


def _name(paired: Ratings) -> str:
    return NAMES.get(paired.level.name, f"with a distance for {paired.level.name}")
