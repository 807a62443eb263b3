"""A running project's state, in one file."""

import warnings
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from crowdbayes._errors import CrowdWarning, InputError, real, warn, whole
from crowdbayes.base.model import Groups, Model, Truth
from crowdbayes.base.policy import OPEN, Threshold
from crowdbayes.base.tasks import Tasks
from crowdbayes.base.totals.census import Sampling
from crowdbayes.base.totals.table import all_totals
from crowdbayes.campaign import decisions, learner, routing, tables, team
from crowdbayes.campaign.arrival import take_answers
from crowdbayes.campaign.census import censuses
from crowdbayes.campaign.goal import checked_error
from crowdbayes.campaign.intake import REPEATED, SECOND, read_batch
from crowdbayes.campaign.ledger import Ledger, file_of, store_model
from crowdbayes.campaign.start import start
from crowdbayes.campaign.summary import Summary, summary
from crowdbayes.campaign.verdicts import checked_verdicts, take_verdicts
from crowdbayes.data.answers import Data
from crowdbayes.data.books import as_list, text, words
from crowdbayes.data.gold import stray_words
from crowdbayes.io.atomic import PathLike
from crowdbayes.io.export import Export
from crowdbayes.kernels.sequential import UNLIMITED
from crowdbayes.stopping.certificate import Certificate


class Campaign:
    """Takes answers as they come, and says which tasks need no more.

    Every change is one transaction: once a call returns it is on disk, and if it fails nothing has changed. Several
    threads and processes may use one file. `Campaign.create` starts a campaign, and `Campaign(path)` opens it again.
    """

    def __init__(self, path: PathLike) -> None:
        self._ledger = Ledger(path)
        with self._ledger.store.transaction():
            self._runs_itself: bool = self._ledger.store.setting("goal") is not None

    @classmethod
    def create(
        cls,
        path: PathLike,
        model: Model,
        threshold: "Threshold | None" = None,
        *,
        budget: float | None = None,
        error: float | None = None,
        min_answers: int | None = None,
        max_answers: int | None = None,
        true_labels: "Truth | None" = None,
        control: float | None = None,
        audit: float | None = None,
        seed: int = 0,
        certificate: Certificate | None = None,
    ) -> Self:
        """Starts a campaign. It refuses to replace a file.

        With a model that is not fitted, or with a budget or an error, the campaign runs itself: it learns as answers
        come, its labels are its latest model's, and a task stops once another answer is not worth having. Otherwise it
        retires tasks as `retire` would on the same order, and a decision, once made, stands.

        Args:
            model: If it is not fitted, it must name any classes. With a `Survey` or a `Workflow`, a task is a
                subject, and an answer is all that one worker said about it, whose rows must come in one call.
                So must a worker's marks on an image, for a `MarkConsensus`.
            threshold: As in `retire`, in place of a budget or an error.
            budget: The mean answers a task to spend, all counted.
            error: The share of the retired labels that may be wrong. The campaign asks the experts for the verdicts
                that verify it, and sends them the tasks for which it cannot vouch.
            min_answers: No task retires on fewer; the default is 1. With 0, or with a budget under 1, machines or
                features alone can retire a task.
            max_answers: No task gets more. It is also the length against which the saving is measured.
            true_labels: Gold. Such a task is shown to a few workers to test them, once it is added.
            control: The share of the tasks that run to the end: by default 2%, or less of many or on a tight budget.
            audit: The share that go to the experts at random: by default 2%, or less of many. An error adds to it,
                unless this is 0.
            seed: For the choice of those two samples.
        """
        aims = {"budget": budget, "error": error, "control": control, "audit": audit, "seed": seed}
        start(path, model, threshold, min_answers, max_answers, certificate, true_labels, aims)
        return cls(path)

    @property
    def model(self) -> Model:
        """The model that judges new answers. It is not fitted until the campaign has first learned."""
        with self._ledger.transaction() as ledger:
            return ledger.model

    @property
    def runs_itself(self) -> bool:
        """Whether it learns as answers come, and does not follow a fixed model and threshold."""
        return self._runs_itself

    @property
    def certificate(self) -> Certificate | None:
        """None if there never was one, or a refit has voided it."""
        with self._ledger.transaction() as ledger:
            return ledger.certificate

    def add(
        self,
        answers: Data | Export | Mapping[str, Any],
        *,
        workers: pd.DataFrame | None = None,
        price: float | None = None,
    ) -> pd.DataFrame:
        """Takes a frame of answers, or one as a mapping, and returns the tasks that this retires.

        Answers that the campaign has already are skipped, so an export may overlap the last one. The result's attrs
        count the answers that were added, known, late (their task was decided) and dropped. Unless the model has
        repeats="all", a worker's second answer to a task is dropped: it is stored, and counts for nothing.

        Args:
            price: Of each answer that has none in a column of that name.
        """
        with self._ledger.transaction(write=True) as ledger:
            batch, mark = read_batch(answers, ledger.judge, price), ledger.last_event()
            ledger.store_workers(workers)
            if isinstance(answers, Export):
                ledger.store_aliases(answers.aliases())
            counts = take_answers(ledger, batch)
            result, due = self._outcome(mark)
        dropped = dict(Counter({REPEATED: counts["copied"], SECOND: counts["second"]}) + Counter(batch.dropped))
        del batch  # a refit needs the memory
        result = self._learned(result, due)
        result.attrs.update(added=counts["added"], known=counts["known"], late=counts["late"], dropped=dropped)
        return result

    def add_tasks(
        self,
        tasks: Iterable[Hashable] | None = None,
        *,
        task_prior: pd.DataFrame | None = None,
        media: pd.DataFrame | None = None,
        machines: pd.DataFrame | None = None,
        features: pd.DataFrame | None = None,
    ) -> pd.DataFrame:
        """Announces tasks that nobody has answered, so that `next` offers them. Returns those that retire at once.

        Args:
            task_prior: Probabilities, task × class, that replace the class prior for tasks that are still open.
            media: By task, what the dashboard shows to an expert: columns image, audio and video, with an address or
                a file's name, and text.
            machines: Predictions, as `Consensus.fit` takes them. They are free first answers, whose worth the campaign
                learns. One replaces that machine's last for its task. The result's attrs count any that were dropped.
            features: Numbers by task, such as those of `neural.embed`. The campaign trains a small network on them
                whenever it learns, and judges each task by one that has seen none of that task's answers.
        """
        with self._ledger.transaction(write=True) as ledger:
            mark = ledger.last_event()
            dropped = decisions.announce(ledger, as_list(tasks), task_prior, media, machines, features)
            result, due = self._outcome(mark)
        result = self._learned(result, due)
        result.attrs.update({"dropped": dropped} if dropped else {})
        return result

    def add_verdicts(
        self, verdicts: "Truth", *, choices: Iterable[str] | None = None, confirmed: Iterable[Hashable] | None = None
    ) -> None:
        """Retires tasks with an expert's class, whatever the crowd said.

        A refit uses them as gold, but for those on the audit's tasks, which measure the error.

        Args:
            choices: A survey's choices, or labels of marks, that no worker has given and that are meant all the same.
            confirmed: Tasks whose number is right although it is far from every answer. Such a verdict otherwise
                brings a warning, and counts for its own task alone.
        """
        with self._ledger.transaction(write=True) as ledger:
            checked = checked_verdicts(ledger, verdicts, choices)
            strays = take_verdicts(ledger, checked, _names(confirmed) or ())
            result, due = self._outcome(ledger.last_event())
        self._learned(result, due)
        if strays:
            warn(stray_words("the verdicts", strays, "confirmed= or --confirm"))

    def close_tasks(self, tasks: Iterable[Hashable] | None = None) -> pd.DataFrame:
        """Says that these tasks, or all that are open, can get no more answers. Returns those that this retires.

        Each is decided on what it has, and its part of a budget goes to the others.
        """
        with self._ledger.transaction(write=True) as ledger:
            mark, names = ledger.last_event(), _names(tasks)
            ended = ledger.select(f"WHERE status = {OPEN}") if names is None else decisions.existing(ledger, names)
            decisions.end_tasks(ledger, ended)
            result, due = self._outcome(mark)
        return self._learned(result, due)

    def status(self, *, details: bool = False) -> pd.DataFrame:
        """Every task, as in the result of `retire`: "open" means that more answers are wanted.

        With details also n_answers, late_answers, by_expert and, if the campaign runs itself, control. If an error
        was asked for, verified says whether an expert or the audit vouches for the label.
        """
        with self._ledger.transaction() as ledger:
            return (tables.details if details else tables.decisions)(ledger, ledger.select())

    def answers(self, *, details: bool = False) -> pd.DataFrame:
        """Every stored answer, late ones too, in order of arrival.

        With details also its price, and its time: the one that it came with, or else when it was added.
        """
        with self._ledger.transaction() as ledger:
            return tables.answers(ledger, details)

    def verdicts(self) -> pd.DataFrame:
        """Every verdict ever given, by rising id: task, author, label, time, and when any was withdrawn.

        Those of `add_verdicts` and of the service's own token have the author "owner".
        """
        with self._ledger.transaction() as ledger:
            return tables.verdicts(ledger)

    def add_member(self, name: str, role: str = "expert") -> str:
        """Lets a lead, an expert or a platform use the service. Returns their token, which cannot be shown again."""
        with self._ledger.transaction(write=True) as ledger:
            return team.add(ledger.db, name, role)

    def revoke(self, name: str) -> None:
        """Makes a member's token useless, at once. Their verdicts stay."""
        with self._ledger.transaction(write=True) as ledger:
            team.revoke(ledger.db, name)

    def team(self) -> pd.DataFrame:
        """By member: role, revoked, and n_judged, the tasks on which they have a verdict."""
        with self._ledger.transaction() as ledger:
            return team.members(ledger.db)

    def events(self, after: int = 0, *, limit: int | None = None) -> pd.DataFrame:
        """Each change of a task's status, or of its label once it is decided, by rising id.

        An event is written with its decision, so a reader who keeps the last id that they dealt with misses none.
        The columns are task, status, label, confidence, answers_used, former_status, cause and time.
        """
        with self._ledger.transaction() as ledger:
            return tables.events(ledger, whole("after", after, 0), None if limit is None else whole("limit", limit, 1))

    def expert_queue(self, n: int | None = None) -> pd.DataFrame:
        """The tasks that need an expert, most useful first. Where audit is true, do not show the expert the label."""
        with self._ledger.transaction() as ledger:
            return tables.expert_queue(ledger, None if n is None else whole("n", n, 1))

    def audit(self, n: int = 100) -> pd.DataFrame:
        """Sends n more of the retired tasks to the experts, at random, to measure the error. Returns their queue."""
        with self._ledger.transaction(write=True) as ledger:
            decisions.deepen_audit(ledger, whole("n", n, 1))
            return tables.expert_queue(ledger, None)

    def aim(self, error: float) -> pd.DataFrame:
        """Changes the error that was asked for, and decides every task again. Returns what `refit` does."""
        with self._ledger.transaction(write=True) as ledger:
            if not ledger.allocator or ledger.allocator.goal.error is None:
                raise InputError("only a campaign that was started with an error can aim at another")
            ledger.store.set(goal=vars(replace(ledger.allocator.goal, error=checked_error(error))))
            store_model(ledger.store, file_of(ledger.model))  # so that every process reads the rules again
            ledger.load(ledger.model)
            ledger.state.forgiven = ledger.n_audited()
            changed = learner.review(ledger, ledger.allocator, learner.claim(ledger.allocator, ledger.state))
            return tables.changes(ledger, *changed)

    def summary(self) -> Summary:
        """The answers paid for, the saving and the error. It warns if the crowd or the tasks have changed."""
        with self._ledger.transaction() as ledger:
            result = summary(ledger)
        for message in result.warnings:
            warn(message)
        return result

    def totals(
        self,
        by: "Groups | None" = None,
        *,
        true_labels: "Truth | None" = None,
        random_gold: bool | None = None,
        confidence: float = 0.9,
        question: str | None = None,
    ) -> pd.DataFrame:
        """As the totals of its model, for all of its tasks. question is for a `Workflow`.

        By default the random gold is the experts' verdicts on the audit's tasks, once none of those is open.
        """
        with self._ledger.transaction() as ledger:
            found = censuses(ledger, Sampling(true_labels, random_gold, question))
        return all_totals(found, by, confidence)

    def next(
        self, worker: str | int, n: int = 10, *, among: Iterable[Hashable] | None = None, lease: float | None = None
    ) -> pd.DataFrame:
        """Up to n open tasks, never one that the worker has answered, on which their answer would add most.

        A campaign that runs itself tries a newcomer on tasks whose class is nearly known, and offers nothing to a
        worker whose answer is not worth its cost. The column gain is the information, in bits, that the answer is
        expected to give about the class.

        Args:
            among: Only these tasks.
            lease: For so many seconds, or until this worker answers, no other is offered a task unless it is sure to
                need both. The default is ten minutes in a campaign that runs itself, and otherwise no lease.
        """
        n = min(whole("n", n, 1), UNLIMITED)
        if not (name := "" if pd.isna(worker) is True else text(worker)):
            raise InputError("next needs the id of a worker")
        seconds = None if lease is None else real("lease", lease, 0, np.inf, "[)")
        with self._ledger.transaction(write=self._runs_itself or bool(seconds), durable=False) as ledger:
            return tables.offered(ledger, routing.hand_out(ledger, name, n, _names(among), seconds))

    def refit(self, *, reopen: bool = False) -> pd.DataFrame:
        """Adds all answers and verdicts so far to what the first model knew, and judges again. It voids a certificate.

        Returns label, status, new_label and new_status for the open tasks that it decides, and for the decided tasks
        on which the new model differs. Unless the campaign runs itself, the latter change only with reopen=True. An
        expert's verdict never does.
        """
        learned = learner.fit(self._ledger)
        with self._ledger.transaction(write=True) as ledger:  # the fit took no lock, so more answers may have come
            voided = ledger.certificate is not None
            learner.adopt(ledger, learned)
            if allocator := ledger.allocator:
                changed = learner.review(ledger, allocator, learner.claim(allocator, ledger.state))
            else:
                changed = learner.rejudge(ledger, reopen)
            report = tables.changes(ledger, *changed)
        if voided:
            warn("the refit voids the certificate; its threshold stays in use, without the promise")
        return report

    def close(self) -> None:
        self._ledger.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _outcome(self, mark: int) -> tuple[pd.DataFrame, int | None]:
        """The tasks that were retired after an event; and if it is time to learn, what `learner.claim` gives."""
        ledger, allocator = self._ledger, self._ledger.allocator
        due = learner.claim(allocator, ledger.state) if allocator and learner.due(allocator, ledger.state) else None
        return tables.retired(ledger, ledger.retired_after(mark)), due

    def _learned(self, retired: pd.DataFrame, due: int | None) -> pd.DataFrame:
        """Learns if it is time to, and returns the tasks that are retired after that."""
        if due is None:
            return retired
        try:
            with warnings.catch_warnings(action="ignore", category=CrowdWarning):  # nobody asked for this fit
                learned = learner.fit(self._ledger)
            with self._ledger.transaction(write=True) as ledger:
                mark = ledger.last_event()
                learner.adopt(ledger, learned)
                assert ledger.allocator
                learner.review(ledger, ledger.allocator, due)
                return tables.retired(ledger, [*words(retired.index), *ledger.retired_after(mark)])
        except InputError as error:
            if self._ledger.store.joined():  # nothing is stored yet, so the larger change fails as a whole
                raise
            warn(f"that is stored, but the campaign could not learn from it; call refit once this is mended: {error}")
            return retired


def one_change(campaign: Campaign) -> AbstractContextManager[Any]:
    """Makes the calls in a block one transaction."""
    return campaign._ledger.transaction(write=True)  # noqa: SLF001


def disposable(campaign: Campaign) -> Campaign:
    """The campaign, no longer waiting for the disk."""
    campaign._ledger.store.durable = False  # noqa: SLF001
    return campaign


def shuffled_summary(campaign: Campaign) -> Summary:
    with campaign._ledger.transaction() as ledger:  # noqa: SLF001
        return summary(ledger, in_order=False)


def changes_after(campaign: Campaign, event: int) -> list[tuple[int, str, int]]:
    """The id, task and status of each later event, without the cost of a frame."""
    with campaign._ledger.transaction() as ledger:  # noqa: SLF001
        return ledger.db.execute("SELECT id, task, status FROM events WHERE id > ? ORDER BY id", (event,)).fetchall()


def survey_of(campaign: Campaign, question: str | None = None) -> pd.DataFrame:
    """The table of its survey, from all answers and verdicts, with each subject's answers_used and status."""
    with campaign._ledger.transaction() as ledger:  # noqa: SLF001
        status = tables.decisions(ledger, tasks := ledger.select(), ordered=True)
        table = ledger.judge.detailed(tasks, ledger.answers(tasks), status.index, question)
    return table.join(status[["answers_used", "status"]])


def tasks_of(campaign: Campaign) -> Tasks:
    with campaign._ledger.transaction() as ledger:  # noqa: SLF001
        return ledger.select()


def _names(tasks: Any) -> list[str] | None:
    values = tasks.tolist() if isinstance(tasks, pd.Index | pd.Series | np.ndarray) else as_list(tasks)
    return None if tasks is None else list(dict.fromkeys(map(text, values)))
