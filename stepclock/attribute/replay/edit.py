"""What a fix changes in the replayed steps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from stepclock.attribute.replay.fetch import Columns, find
from stepclock.attribute.replay.host import Spans
from stepclock.attribute.replay.timeline import NONE, Flags, Timeline
from stepclock.attribute.replay.trace import Pace
from stepclock.attribute.replay.waits import HostWaits

Table = Sequence[Mapping[str, Any]] | Mapping[str, Any]  # rows, or columns

_LONGEST_LAUNCH_NS = 200_000  # as `_launch_gap_ns()` in SQL

# The columns of each part, with the value that stands for one that is left out or null.
_COLUMNS: dict[str, dict[str, tuple[type, Any]]] = {
    "work": {
        "event_id": (np.int64, None),
        "dur_ns": (float, np.nan),
        "is_gone": (bool, False),
        "is_hidden": (bool, False),
        "is_graphed": (bool, False),
    },
    "host": {"start_ns": (np.int64, None), "dur_ns": (np.int64, None), "kept": (float, 0)},
    "syncs": {"event_id": (np.int64, None)},
}


@dataclass(frozen=True)
class Edit:
    """Each part is rows or columns, with a `trace_id`. What is not replayed is ignored.

    work:   `event_id`, and any of `dur_ns` (its new duration; of its transfer, where it meets other ranks), `is_gone`
            (no kernel, and no gap before it), `is_hidden` (it runs beside the other work and holds up none of it) and
            `is_graphed` (it follows the work before it without a gap)
    host:   `start_ns` and `dur_ns` on the trace's own clock, and `kept`: the share of the host's working time in that
            span that remains. Waiting for the GPU is never scaled. Where spans overlap, the least share remains
    syncs:  `event_id` of blocking calls that no longer wait for the GPU
    """

    work: Table = ()
    host: Table = ()
    syncs: Table = ()

    def __post_init__(self) -> None:
        for part, columns in _COLUMNS.items():  # once, however often the edit is priced
            object.__setattr__(self, part, _as_columns(getattr(self, part), {"trace_id": (np.int64, None), **columns}))


def apply(edits: Sequence[Edit], timeline: Timeline, waits: HostWaits, pace: Pace) -> tuple[Pace, float]:
    """The pace after the edits, and the most hidden work on one stream."""
    if not edits:
        return pace, 0
    work, host, syncs = (_combined(edits, part, timeline.trace_id) for part in ("work", "host", "syncs"))
    rows, is_found = find(timeline.work.event_id, work["event_id"])

    def flagged(column: str) -> Flags:
        flags = np.zeros(len(pace.duration), bool)
        flags[rows[work[column][is_found]]] = True
        return flags

    duration = np.full(len(pace.duration), np.nan)
    np.fmin.at(duration, rows, np.maximum(work["dur_ns"][is_found], 0))
    duration = np.where(np.isnan(duration), pace.duration, duration)
    is_gone, is_hidden = flagged("is_gone"), flagged("is_hidden")
    hidden_ns = np.bincount(timeline.work.stream, duration * (is_hidden & ~is_gone)).max()

    # Without a launch to go by, a long gap is no cost of the work after it. It stays when that work goes.
    keeps_gap = is_gone & (timeline.work.launch == NONE) & (pace.gap > _LONGEST_LAUNCH_NS)
    duration, is_gone = np.where(keeps_gap, 0, duration), is_gone & ~keeps_gap

    start = (host["start_ns"] - timeline.origin_ns).astype(float)
    cuts = Spans(start, start + np.maximum(host["dur_ns"], 0), np.maximum(host["kept"], 0))
    return Pace(
        duration=duration,
        latency=pace.latency,
        gap=np.where(flagged("is_graphed"), np.minimum(pace.gap, 0), pace.gap),
        is_absent=pace.is_absent | is_gone | is_hidden,
        host=pace.host.shortened(cuts),
        is_skipped=pace.is_skipped | np.isin(waits.event_id, syncs["event_id"]),
    ), float(hidden_ns)


def _combined(edits: Sequence[Edit], part: str, trace_id: int) -> Columns:
    """One trace's rows of one part of all the edits."""
    tables = [getattr(edit, part) for edit in edits]
    own = [table["trace_id"] == trace_id for table in tables]
    return {
        name: np.concatenate([table[name][rows] for table, rows in zip(tables, own, strict=True)])
        for name in _COLUMNS[part]
    }


def _as_columns(table: Table, wanted: Mapping[str, tuple[type, Any]]) -> Columns:
    if not isinstance(table, Mapping):
        table = {name: [row.get(name) for row in table] for name in wanted}
    count = np.size(table.get("event_id", table.get("start_ns", ())))
    columns: Columns = {}
    for name, (kind, default) in wanted.items():
        values = table.get(name, default if count else ())
        if isinstance(values, list):
            values = [default if value is None else value for value in values]
        elif isinstance(values, np.ma.MaskedArray):  # as DuckDB gives a column with nulls
            values = np.ma.filled(values.astype(kind), default)
        columns[name] = np.broadcast_to(np.asarray(values, kind), count)
    return columns
