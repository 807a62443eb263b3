"""A promise about one stopping policy, and its file."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from crowdbayes._errors import InputError, counted
from crowdbayes.io.atomic import PathLike, replacing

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
        task_prior: Whether the policy starts tasks from a prior of their own.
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
        with replacing(path) as file:
            file.write(self._json().encode())

    @classmethod
    def load(cls, path: PathLike) -> Self:
        try:
            return cls._from_json(Path(path).read_text("utf-8-sig"), path)
        except (OSError, UnicodeError) as error:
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
        return (
            f"At the threshold {self.threshold}, {claim}. "
            f"Of {counted(self.n_audit, 'audit task')}, {self.n_retired:,} retired, "
            f"with {counted(self.n_errors, 'error')} and {self.answers_used:.1f} answers a task."
        )

    def _json(self) -> str:
        return json.dumps({"format": FORMAT, "version": VERSION, **asdict(self)}, indent=2) + "\n"

    @classmethod
    def _from_json(cls, text: str, name: object) -> Self:
        try:
            fields: dict[str, Any] = json.loads(text)
            if fields.pop("format") != FORMAT:
                raise KeyError(FORMAT)
            newer = fields.pop("version") > VERSION
            certificate = None if newer else cls(**fields)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{name} is not a crowdbayes certificate, or is damaged; run certify again") from error
        if certificate is None:
            raise InputError(f"{name} has a newer format than this release reads; upgrade crowdbayes")
        return certificate

    def _check_model(self, fingerprint: str) -> None:
        if self.threshold is None:
            raise InputError(f"this certificate has no threshold: {self.reason}")
        if fingerprint != self.model:
            raise InputError("the certificate is for another model, or an earlier fit of this one; run certify again")

    def _check_task_prior(self, given: bool) -> None:
        if given != self.task_prior:
            raise InputError(f"the certificate holds only {'with' if self.task_prior else 'without'} a task_prior")
