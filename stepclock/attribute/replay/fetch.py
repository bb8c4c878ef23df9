"""Reads traces, or a span of each, into timelines."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepclock.attribute.replay.timeline import (
    ENQUEUE_NS,
    NONE,
    POLL_SKEW_NS,
    Calls,
    Flags,
    Members,
    Places,
    Polls,
    Steps,
    Timeline,
    Times,
    Work,
    rows_of,
)
from stepclock.queries import catalog
from stepclock.queries.catalog import sql_beside
from stepclock.store.engine import explained
from stepclock.store.session import Session

_sql = sql_beside(__file__)

Columns = dict[str, NDArray[Any]]
Span = tuple[int, int]  # on the host, by the trace's own clock

WHOLE: Span = (-(2**63) + 1, 2**63 - 1)
_NO_MEMBERS: Columns = {
    name: np.empty(0, bool if name == "waits" else np.int64)
    for name in ("trace_id", "event_id", "meeting_id", "waited_ns", "waits", "slack_ns", "due_ns")
}


def fetch_columns(session: Session, sql: str, **parameters: Any) -> Columns:
    with explained("query failed"):
        session.define(*catalog.mentioned(sql))
        columns = session.connection.execute(sql, parameters).fetchnumpy()
    return {name: np.asarray(values) for name, values in columns.items()}


def of_trace(table: Columns, trace_id: int) -> Columns:
    """From a table in order of trace."""
    rows = rows_of(table["trace_id"], trace_id)
    return {name: values[rows] for name, values in table.items()}


def span_parameters(spans: Mapping[int, Span]) -> dict[str, Any]:
    """Unlike the list of traces, the range from `first` to `last` lets DuckDB skip the rows of others unread."""
    since, until = zip(*spans.values(), strict=True)
    return {"traces": list(spans), "first": min(spans), "last": max(spans), "since": list(since), "until": list(until)}


def fetch_steps(session: Session, traces: list[int]) -> Columns:
    return fetch_columns(session, _sql("steps"), traces=traces, first=min(traces), last=max(traces))


def timelines(session: Session, spans: Mapping[int, Span], steps: Columns, *, meets: bool) -> Iterator[Timeline]:
    """Those of the traces that have work in their span. `meets` says whether to look for meetings of ranks."""
    among = span_parameters(spans)
    work = fetch_columns(session, _sql("work"), **among)
    calls = fetch_columns(session, _sql("calls"), **among, slow_ns=2 * ENQUEUE_NS)
    polls = fetch_columns(session, _sql("polls"), **among, skew_ns=POLL_SKEW_NS)
    members = fetch_columns(session, _sql("members"), traces=list(spans)) if meets else _NO_MEMBERS
    with_syncs = set(calls["trace_id"][calls["is_sync"] & ~calls["enqueues"]].tolist())
    if unsure := [trace_id for trace_id, span in spans.items() if trace_id not in with_syncs and span != WHOLE]:
        with_syncs.update(session.column(_sql("records_syncs"), traces=unsure))
    first_due = members["due_ns"].min() if len(members["due_ns"]) else 0
    members = members | {"due_ns": members["due_ns"] - first_due}
    for trace_id in spans:
        tables = [of_trace(table, trace_id) for table in (work, calls, polls, steps, members)]
        if len(tables[0]["event_id"]):
            yield _timeline(trace_id, trace_id in with_syncs, *tables)


def find(ids: Places, wanted: Places) -> tuple[Places, Flags]:
    """The places in `ids` of those `wanted` that it has, and which they are."""
    if not len(ids) or not len(wanted):
        return np.empty(0, np.intp), np.zeros(len(wanted), bool)
    order = np.argsort(ids, kind="stable")
    places = order[np.minimum(np.searchsorted(ids[order], wanted), len(ids) - 1)]
    is_found = ids[places] == wanted
    return places[is_found], is_found


def _timeline(
    trace_id: int, records_syncs: bool, work: Columns, calls: Columns, polls: Columns, steps: Columns, members: Columns
) -> Timeline:
    origin = int(work["start_ns"].min())

    def times(at_ns: NDArray[Any], known: Flags | bool = True) -> Times:
        return np.where(known, at_ns - origin, NONE)

    def span(table: Columns) -> dict[str, Any]:
        return {"start": times(table["start_ns"]), "end": times(table["start_ns"] + table["dur_ns"])}

    def copied(table: Columns, *names: str) -> dict[str, Any]:
        return {name: table[name] for name in names}

    meeting_work, is_fetched = find(work["event_id"], members["event_id"])
    members = {name: values[is_fetched] for name, values in members.items()}
    return Timeline(
        trace_id,
        origin_ns=origin,
        begins=float((steps["opens_ns"][steps["has_marker"]] - origin).min(initial=0)),
        records_syncs=records_syncs,
        work=Work(
            **span(work),
            **copied(work, "event_id", "class_id", "device", "step", "bucket", "is_kernel"),
            is_first=np.append(True, (np.diff(work["device"]) != 0) | (np.diff(work["stream"]) != 0)),
            launch=times(work["launch_ns"], work["has_launch"]),
        ),
        calls=Calls(
            **span(calls),
            **copied(calls, "event_id", "is_sync", "is_device_sync", "is_event_sync", "is_event_record"),
            **copied(calls, "enqueues", "is_stream_wait", "in_collective"),
        ),
        polls=Polls(**span(polls)),
        steps=Steps(
            **copied(steps, "device", "step", "is_chosen"),
            start=times(steps["start_ns"]),
            end=times(steps["end_ns"]),
            opens=times(steps["opens_ns"], steps["has_marker"]),
            closes=times(steps["closes_ns"], steps["has_marker"]),
        ),
        members=Members(
            meeting_work,
            **copied(members, "meeting_id", "waits"),
            wait=members["waited_ns"].astype(float),
            slack=members["slack_ns"].astype(float),
            due=members["due_ns"].astype(float),
        ),
    )
