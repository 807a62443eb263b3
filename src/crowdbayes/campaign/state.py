"""The running totals that a campaign keeps beside its tables, so that no call has to count."""

from dataclasses import dataclass


@dataclass
class State:
    arrivals: int = 0  # more than the number of any stored answer
    integer_ids: bool = True  # whether tasks have only ever been given as integers
    dated: bool = True  # whether every answer's time is in seconds since 1970, and none a user's plain number
    n_tasks: int = 0
    n_answers: int = 0
    n_answered: int = 0  # tasks
    n_open: int = 0
    n_withdrawn: int = 0  # answers that a platform has changed or deleted
    question: str | None = None  # of a campaign that has one, once it has been named
    platform: bool = False  # whether a platform gives the ids, so that one id is one answer however it is worded
    shadow: bool = False  # whether the platform runs as before, and hears of no decision
    one_way: bool = False  # whether it cannot put a task back, so that none reopens

    # The rest serves a campaign that runs itself.
    n_verdicts: int = 0  # given or undone
    n_guides: int = 0  # predictions and rows of features, given or changed
    n_reopened: int = 0
    promised: int = 0  # answers that the open tasks are sure to take
    price: float = 0.0  # of an answer, in wrong labels
    doubt: float = 1.0  # a task that stops with a greater chance of error goes to the experts
    depth: float = 0.0  # one that would retire is audited if its draw is within this of 1
    depth_tasks: int = 0  # the number of tasks for which that was set
    forgiven: float = 0.0  # the audit's tasks that no longer count against its size, since the campaign has grown
    asking: bool = False  # whether the error that was asked for needs more verdicts
    drained: bool = False  # and nothing is left to do until they have been drawn
    bar: float = 0.0  # the log strength of the better workers who have lately asked for work
    refusals: int = 0  # in a row

    fitted: int = 0  # what `changes` was for the latest model

    # As they were when it last took stock.
    reviewed_answers: int = 0
    reviewed_tasks: int = 0
    reviewed_verdicts: int = 0
    reviewed_guides: int = 0
    reviewed_spare: int = 0

    @property
    def audited(self) -> float:
        """The depth, which shrinks as tasks come, so that the audit does not grow with them."""
        return self.depth * min(self.depth_tasks / max(self.n_tasks, 1), 1)

    @property
    def corrections(self) -> int:
        return self.n_verdicts + self.n_withdrawn

    @property
    def changes(self) -> int:
        """It rises with everything that a model could learn from."""
        return self.n_answers + self.n_withdrawn + self.corrections + self.n_guides
