"""What the registry knows of outlines. `MarkConsensus` models them too."""

from crowdbayes.base.registry import Kind
from crowdbayes.kinds.marks.estimator import MarkConsensus, has_outlines

KIND = Kind(
    models=(MarkConsensus,),
    settings={"shape": "outlines"},
    for_table=lambda table: MarkConsensus(shape="outlines") if has_outlines(table) else None,
    most_rehearsed=400,
)
