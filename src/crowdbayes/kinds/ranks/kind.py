"""What the registry knows of ranks."""

from crowdbayes.base.registry import Kind
from crowdbayes.kinds.ranks.estimator import RankConsensus

KIND = Kind(
    models=(RankConsensus,),
    for_table=lambda table: RankConsensus() if {"item", "rank"} <= set(table) else None,
    most_rehearsed=2_000,
)
