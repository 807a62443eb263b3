"""Plays a platform's part with nothing but a campaign's public calls."""

import numpy as np

import crowdbayes as cb


def blank(n_classes=2, kind=cb.Consensus, **settings):
    return kind(classes=[f"c{j}" for j in range(n_classes)], **settings)


def drive(campaign, answers, order="random", size=60, truth=None, watch=None):
    """Gives open tasks their next recorded answer, until none that has one is open. Returns the status.

    order is "random", "rounds" (every open task at once), "by task", or "unannounced" (by task, with no add_tasks).
    With truth, an expert rules on the audit's tasks as they come.
    """
    rng, rows = np.random.default_rng(0), answers.groupby("task").indices
    sizes, given = np.array([len(own) for own in rows.values()]), np.zeros(len(rows), int)
    is_open, last = np.ones(len(rows), bool), 0
    if order != "unannounced":
        campaign.add_tasks(range(len(rows)))
    while True:
        events = campaign.events(last)
        is_open[events["task"]], last = events["status"] == "open", max([last, *events.index])
        if not len(wanted := np.flatnonzero(is_open & (given < sizes))):
            return campaign.status(details=True)
        tasks = rng.permutation(wanted)[:size] if order == "random" else wanted if order == "rounds" else wanted[:size]
        campaign.add(answers.iloc[[rows[task][given[task]] for task in tasks]])
        given[tasks] += 1
        if truth is not None and len(asked := campaign.expert_queue().query("audit").index):
            campaign.add_verdicts(truth[asked])
        if watch:
            watch()


def error_of(status, truth):
    """Of the labels that the crowd has retired."""
    retired = status[(status["status"] == "retired") & ~status["by_expert"]]
    return (retired["label"] != truth[retired.index]).mean()


def accuracy_of(status, truth):
    return (status["label"] == truth[status.index]).mean()
