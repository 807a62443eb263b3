"""peerannot's answers.json: {"task": {"worker": class}}, with numbers for keys."""

from crowdbayes.data.columns import ANSWERS, key
from crowdbayes.io.source import Source
from crowdbayes.io.submissions import Gathering, Submissions
from crowdbayes.io.tables.table import cell_text

NAME = "peerannot answers"
_FIELDS = {
    "text",
    "worker",
    "label",
    *ANSWERS["worker"].split(),
    *ANSWERS["label"].split(),
}  # of records, and no workers


def recognises(source: Source) -> bool:
    tasks = source.document
    numbered = isinstance(tasks, dict) and all(map(str.isdigit, tasks))
    if not numbered or not (names := {name for votes in tasks.values() if isinstance(votes, dict) for name in votes}):
        return bool(numbered and any(isinstance(votes, dict) for votes in tasks.values()))
    return not {key(name).removesuffix("s") for name in names} & _FIELDS


def read(source: Source) -> Submissions:
    """A row is an answer, or a task that has none."""
    account, found = source.account, Gathering(source)
    for task, votes in source.document.items():
        if not isinstance(votes, dict) or any(isinstance(label, list | dict) for label in votes.values()):
            account.rows += 1
            account.malformed(account.rows, f"(task {task}) is not a class by worker", source.options.skip_malformed)
        elif not votes:
            account.rows += 1
            account.drop("no answer")
        else:
            for worker, label in votes.items():
                account.rows += 1
                found.add(account.rows, {"task": task, "worker": worker}, {"": cell_text(label).strip() or ()})
    return found.done()
