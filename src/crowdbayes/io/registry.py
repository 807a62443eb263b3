"""The one list of formats, and how files of any of them become one export."""

from collections import defaultdict
from collections.abc import Sequence
from types import ModuleType

from crowdbayes._errors import InputError, about
from crowdbayes.io.account import combined
from crowdbayes.io.assembly import assembled
from crowdbayes.io.export import Export
from crowdbayes.io.formats import (
    argilla,
    doccano,
    label_studio,
    label_studio_flat,
    mapswipe,
    mturk,
    peerannot,
    plain,
    prodigy,
    sagemaker,
    toloka,
)
from crowdbayes.io.options import Options
from crowdbayes.io.source import Source
from crowdbayes.io.submissions import Submissions, joined
from crowdbayes.io.tables.header import EmptyError
from crowdbayes.io.zooniverse import reader as zooniverse

# A format has a NAME, recognises(source) and read(source), which returns Submissions. It may have settle(parts,
# account), for what only all of its files together can tell. The first to recognise a file reads it.
# Zooniverse's exports run to gigabytes, so they are streamed past the common table.
FORMATS: tuple[ModuleType, ...] = (
    sagemaker,
    label_studio,
    peerannot,
    prodigy,
    zooniverse,
    mapswipe,
    mturk,
    toloka,
    label_studio_flat,
    argilla,
    doccano,
    plain,
)


def format_of(source: Source) -> ModuleType | None:
    """None for an empty file in a zip, as from a member who did nothing."""
    with source.reading():
        try:
            found = next(one for one in FORMATS if one.recognises(source))
            if found is plain and source.zipped and not source.table.header:
                raise EmptyError
        except EmptyError:
            if source.zipped:
                return None
            raise
    source.account.format = found.NAME
    return found


def exported(files: Sequence[Source], options: Options) -> Export:
    formats = {source: found for source in files if (found := format_of(source))}
    if not formats:
        raise InputError(f"{files[0].shown}: is empty")
    if zooniverse in formats.values():
        if others := [source.shown for source in formats if formats[source] is not zooniverse]:
            raise InputError(f"a Zooniverse export cannot be read with {others[0]}; make a table of it with convert")
        return zooniverse.read(list(formats), options)
    parts: dict[Source, Submissions] = {}
    by_format = defaultdict(list)
    for source, found in formats.items():
        with source.reading():
            parts[source] = found.read(source)
        by_format[found].append(parts[source])
    account = combined([source.account for source in formats])
    with about(", ".join(source.shown for source in files[:3])):
        for found, own in by_format.items():
            if hasattr(found, "settle"):
                found.settle(own, account)
        return assembled(joined(list(parts.values()), account), options, account)
