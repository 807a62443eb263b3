"""What the registry knows of pairs."""

from crowdbayes.base.registry import Kind
from crowdbayes.kinds.pairs.estimator import Leaderboard

KIND = Kind(
    models=(Leaderboard,),
    for_table=lambda table: Leaderboard() if {"left", "right"} <= set(table) else None,
    most_rehearsed=2_000,
)
