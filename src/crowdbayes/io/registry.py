"""The one list of formats, and how files of any of them become one export."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from types import ModuleType

from crowdbayes._errors import InputError, about
from crowdbayes.io import wholes
from crowdbayes.io.account import combined
from crowdbayes.io.assembly import assembled
from crowdbayes.io.export import Export
from crowdbayes.io.formats import (
    argilla,
    doccano,
    doccano_shared,
    joined_cells,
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
from crowdbayes.io.options import AUTO, Options
from crowdbayes.io.raters import settle_workers
from crowdbayes.io.source import Source, as_one
from crowdbayes.io.submissions import IdleColumnError, Submissions, joined, note_doubts
from crowdbayes.io.tables.header import EmptyError
from crowdbayes.io.zooniverse import reader as zooniverse

# A format has a NAME, recognises(source) and read(source), which returns Submissions. It may have settle(parts,
# account), for what only all of its files together can tell. TAKES lists the particular options, and the
# roles of columns, that it has a use for. The first to recognise a file reads it.
# Zooniverse's exports run to gigabytes, so they are streamed past the common table.
FORMATS: tuple[ModuleType, ...] = (
    sagemaker,
    doccano_shared,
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
    joined_cells,
    plain,
)
# The options that only some formats take.
PARTICULAR = {name: "--" + name.replace("_", "-") for name in ("workflow", "workflow_version", "workflows", "layout")}
PARTICULAR |= {"attributes": "--attribute or --by", "header": "--no-header", "follow_ups": "--follow-up"}
PARTICULAR["worker_per_file"] = "--worker-per-file"


def format_of(source: Source) -> ModuleType | None:
    """None for an empty file in a zip, as from a member who did nothing."""
    with source.reading():
        try:
            found = plain if wholes.is_conll(source) else next(one for one in FORMATS if one.recognises(source))
            if found is plain and source.zipped and not wholes.is_conll(source) and not source.table.header:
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
    if 0 < len(others := [source.shown for source in formats if formats[source] is not zooniverse]) < len(formats):
        raise InputError(f"a Zooniverse export cannot be read with {others[0]}; make a table of it with convert")
    with about(", ".join(source.shown for source in files[:3])):
        check_taken(list(formats.values()), options)
    if zooniverse in formats.values() and options.kind:
        if options.kind != "outlines" and not (options.kind == "text" and options.question):
            raise InputError(
                "of these kinds Zooniverse has outlines, and text if --question names its task, such as T0"
            )
        export = zooniverse.read(list(formats), replace(options, marks=options.kind == "outlines"))
        return wholes.with_outlines(export) if options.kind == "outlines" else export
    if zooniverse in formats.values():
        return zooniverse.read(list(formats), options)
    if len(stored := [one for one in formats if formats[one] is label_studio and isinstance(one.document, dict)]) > 1:
        formats = {
            one: found
            for one, found in formats.items()
            if not isinstance(one.document, dict) or found is not label_studio
        }
        formats[whole := as_one(stored)], whole.account.format = label_studio, label_studio.NAME
    if options.kind and label_studio_flat in formats.values():
        raise InputError(f"Label Studio's {options.kind} are read from its JSON export, which has every field")
    parts: dict[Source, Submissions] = {}
    by_format = defaultdict(list)
    for source, found in formats.items():
        with source.reading():
            parts[source] = found.read(source)
            note_doubts(parts[source], source)
        by_format[found].append(parts[source])
    account = combined([source.account for source in formats])
    with about(", ".join(source.shown for source in files[:3])):
        for found, own in by_format.items():
            if hasattr(found, "settle"):
                found.settle(own, account)
        settle_workers(parts, options, account)
        return assembled(joined(list(parts.values()), account), options, account)


def check_taken(formats: Sequence[ModuleType], options: Options) -> None:
    """Refuses an option that none of these formats has a use for."""
    taken, usual = {name for found in formats for name in getattr(found, "TAKES", ())}, Options()
    taken |= {*wholes.PARTS[options.kind]} if options.kind else set()
    taken -= {"layout", "attributes", "follow_ups"} if options.kind else set()
    taken |= {"worker_per_file"} if zooniverse not in formats else set()
    for name, flag in PARTICULAR.items():
        if name not in taken and (getattr(options, name) or None) not in (getattr(usual, name) or None, [AUTO]):
            raise InputError(f"{flag} does not apply to this {formats[0].NAME}; leave it out")
    for role in [role for role, name in options.roles.items() if name and role not in taken]:
        raise IdleColumnError(f"--column {role}= does not apply to this {formats[0].NAME}; leave it out", role)
