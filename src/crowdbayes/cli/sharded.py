"""crowdbayes aggregate, on Dask"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, counted
from crowdbayes.base.per_question import PerQuestion
from crowdbayes.cli import results
from crowdbayes.cli.console import say
from crowdbayes.cli.inputs import beside, truth_file
from crowdbayes.cli.options import Reading
from crowdbayes.data.books import as_words, text, words
from crowdbayes.io.options import make_options
from crowdbayes.io.partitions import check_folder, is_folder, read_partitions, replacing_folder, unreadable
from crowdbayes.io.readers import read_workers
from crowdbayes.io.writers import write_table
from crowdbayes.kinds.classes.estimator import fit_of
from crowdbayes.kinds.classes.sharded import cluster
from crowdbayes.kinds.classes.sharded.problem import gathered


def aggregate_shards(
    model: Any,
    paths: list[Path],
    reading: Reading,
    scheduler: str | None,
    files: dict[str, Path | None],
    machines: dict[str, Any],
) -> None:
    """files has those of the flags gold, workers, output, save_model and workers_out."""
    output, gold, workers = files["output"], files["gold"], files["workers"]
    if output and is_folder(output):
        check_folder(output)
    truth = truth_file(gold, reading) if gold else None
    attributes = beside(read_workers, workers, reading, "worker") if workers else None
    with _cluster(scheduler, model.n_jobs, gather=bool(files["save_model"])) as client:
        frame, account = read_partitions(paths, make_options(reading.keywords()))
        say(account)
        with unreadable():
            several = "question" in frame.columns and frame["question"].nunique().compute() > 1
            model = (PerQuestion(model) if several else model).fit(
                frame, true_labels=truth, workers=attributes, **machines
            )
        if files["save_model"]:
            model.save(files["save_model"])
        if files["workers_out"]:
            results.write_result(model.workers_, files["workers_out"])
        tallies = pd.concat(_write(client, model, output)).groupby(level=[0, 1]).sum()
        for question, own in (model.models_ if several else {"": model}).items():
            found = tallies.loc[text(question)].reindex(words(own.classes_), fill_value=0)
            apart = results.Tallies(int(fit_of(own).counts.sum().round()), found["size"].to_numpy(), found["sum"].sum())
            results.describe_fits({text(question): own}, apart)
        if output:
            say(f"wrote {counted(int(tallies['size'].sum()), 'row')} to {output}")


@contextmanager
def _cluster(scheduler: str | None, n_jobs: int | None, gather: bool) -> Iterator[Any]:
    """A client that is the current one, whatever others the process has open."""
    token = gathered.set(gathered.get() if gather else 0)
    try:
        with cluster.remote_client(scheduler) if scheduler else cluster.local_client(n_jobs) as client:
            cluster.check_workers(client)
            yield client
    except cluster.distributed.KilledWorker as error:
        raise InputError("the same piece of work killed several Dask workers; give each more memory") from error
    finally:
        gathered.reset(token)


def _write(client: Any, model: Any, output: Path | None) -> list[Any]:
    """The workers write a folder's files. Any other result passes through here, one partition after another."""
    parts = model.to_dask().to_delayed()
    if output and is_folder(output):
        with replacing_folder(output) as name:
            common = cluster.shared(client, [name(number) for number in range(len(parts))])
            return list(cluster.computed(client, cluster.each(_written, parts, common)))
    tallies = []

    def tables() -> Iterator[pd.DataFrame]:
        for part in parts:
            table = cluster.computed(client, part)
            tallies.append(_tally(table))
            yield table.reset_index()

    write_table(tables(), output)
    return tallies


def _written(number: int, table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    write_table(table.reset_index(), names[number])
    return _tally(table)


def _tally(table: pd.DataFrame) -> pd.DataFrame:
    """By question and label: how many tasks there are, and how many of them are confident."""
    keys = [table["question"].to_numpy() if "question" in table else np.full(len(table), ""), as_words(table["label"])]
    return (table["confidence"] > results.CONFIDENT).groupby(keys).agg(["size", "sum"])
