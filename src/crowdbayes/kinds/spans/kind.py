"""What the registry knows of spans."""

from crowdbayes.base.registry import Kind
from crowdbayes.kinds.spans.estimator import SpanConsensus

KIND = Kind(
    models=(SpanConsensus,),
    for_table=lambda table: SpanConsensus() if {"start", "end"} <= set(table) else None,
    most_rehearsed=2_000,
)
