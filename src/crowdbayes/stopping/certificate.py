"""A promise about one stopping policy, and its file."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from crowdbayes._errors import InputError, counted
from crowdbayes.io.atomic import PathLike, replacing
from crowdbayes.io.endings import JSON, check_written

FORMAT, VERSION = "crowdbayes certificate", 1


@dataclass(frozen=True, repr=False)
class Certificate:
    """What `certify` returns, and `retire` and `Campaign` accept. Printing it states the promise.

    Attributes:
        threshold: One number, or one for each class if per_class. None if the audit cannot support the claim.
        reason: Why not; otherwise "".
        more_gold: The fewest further audit tasks that could support it; otherwise 0.
        error_bound: The upper confidence bound on the error at the threshold.
        has_truth: If False, only disagreement with the model's label from all answers is bounded.
        max_answers: The most answers a task that the audit covers. A task that is undecided by then needs an expert.
        task_prior: Whether the policy starts tasks from a prior of their own, or from machines' predictions.
        model: The fingerprint of the only model that it holds for.
    """

    threshold: float | dict[str, float] | None
    error: float
    confidence: float
    per_class: bool
    min_answers: int
    max_answers: int | None
    task_prior: bool
    model: str
    has_truth: bool
    n_audit: int
    n_retired: int
    n_errors: int
    error_bound: float
    answers_used: float
    reason: str
    more_gold: int

    def save(self, path: PathLike) -> None:
        """Writes JSON, for `Certificate.load`."""
        check_written(path, JSON)
        with replacing(path) as file:
            file.write(as_json(self).encode())

    @classmethod
    def load(cls, path: PathLike) -> "Certificate":
        try:
            return from_json(Path(path).read_bytes(), path)
        except OSError as error:
            raise InputError(f"{path}: cannot read a certificate ({error})") from error

    def __repr__(self) -> str:
        wrong = "wrongly" if self.has_truth else "against the full crowd's label (no truth was given, so not accuracy)"
        tasks = "each class's tasks" if self.per_class else "the retired tasks"
        claim = (
            f"at most {100 * self.error:g}% of {tasks} are labelled {wrong}, with {100 * self.confidence:g}% confidence"
        )
        if self.threshold is None:
            more = counted(self.more_gold, "more audit task")
            return f"Cannot certify that {claim}: {self.reason}. It would take at least {more}."
        limit = f", within {counted(self.max_answers, 'answer')}" if self.max_answers else ""
        limit = ", by machines alone" if self.max_answers == 0 else limit
        return (
            f"At the threshold {self.threshold}{limit}, {claim}. "
            f"Of {counted(self.n_audit, 'audit task')}, {self.n_retired:,} retired, "
            f"with {counted(self.n_errors, 'error')} and {self.answers_used:.1f} answers a task."
        )


def as_json(certificate: Certificate) -> str:
    return json.dumps({"format": FORMAT, "version": VERSION, **asdict(certificate)}, indent=2) + "\n"


def from_json(text: str | bytes, name: object) -> Certificate:
    try:
        fields: dict[str, Any] = json.loads(text)
        if fields.pop("format") != FORMAT:
            raise KeyError(FORMAT)
        if fields.pop("version") <= VERSION:
            return Certificate(**fields)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{name} is not a crowdbayes certificate, or is damaged; run certify again") from error
    raise InputError(f"{name} has a newer format than this release reads; upgrade crowdbayes")


def check_task_prior(certificate: Certificate | None, given: bool) -> None:
    if certificate is not None and given != certificate.task_prior:
        raise InputError(f"the certificate holds only {'without' if given else 'with'} a task_prior or machines")
