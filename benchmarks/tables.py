"""What the experiments share: quiet runs, and Markdown for docs/benchmarks.md."""

import warnings

import pandas as pd


def show(title, table, digits=3):
    def cell(value):
        return "–" if pd.isna(value) else f"{value:.{digits}f}" if isinstance(value, float) else str(value)

    rows = [[table.index.name or "", *table.columns], ["---"] + ["---:"] * table.shape[1]]
    rows += [[name, *map(cell, row)] for name, row in zip(table.index, table.to_numpy(object), strict=True)]
    print(f"\n{title}\n\n" + "\n".join("| " + " | ".join(map(str, row)) + " |" for row in rows), flush=True)


def run(*experiments):
    """Runs the experiments that the command line names, or else all."""
    import sys

    warnings.simplefilter("ignore")
    by_name = {experiment.__name__: experiment for experiment in experiments}
    for name in sys.argv[1:] or by_name:
        by_name[name]()
