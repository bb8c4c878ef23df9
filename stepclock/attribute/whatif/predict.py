"""Applies the changes to a group of traces, and replays them."""

from dataclasses import replace

import numpy as np

from stepclock.attribute.replay.edit import Edit, apply
from stepclock.attribute.replay.fetch import WHOLE, Columns, fetch_columns, fetch_steps, find, of_trace, timelines
from stepclock.attribute.replay.host import HostClock, Spans
from stepclock.attribute.replay.job import Job, Replay
from stepclock.attribute.replay.memory import Room
from stepclock.attribute.replay.straggler import RankSample, like_the_others
from stepclock.attribute.replay.timeline import Flags
from stepclock.attribute.replay.trace import Pace, TraceGraph
from stepclock.attribute.whatif.changes import Change
from stepclock.attribute.whatif.fixes import Mending
from stepclock.attribute.whatif.groups import Group
from stepclock.queries.catalog import sql_beside
from stepclock.store.session import Session

_sql = sql_beside(__file__)


def replay_group(
    session: Session, group: Group, changes: list[Change], mending: Mending, changed_ranks: set[int], room: Room
) -> list[tuple[Replay, Flags]]:
    """Each trace with its work that was removed. Also counts the `calls` of each change."""
    traces = [size["trace_id"] for size in group.traces]
    fetched = timelines(session, dict.fromkeys(traces, WHOLE), fetch_steps(session, traces), meets=group.meets)
    job = Job(list(fetched), room)
    kinds, targets = [change.kind for change in changes], [change.target for change in changes]
    classes = fetch_columns(session, _sql("changed"), traces=traces, kinds=kinds, targets=targets)
    edits = [*mending.edits, *_like_the_others(session, group, job, mending.stragglers)]
    paces, removed = [], []
    for size, trace, pace in zip(group.traces, job.traces, job.measured, strict=True):
        is_removed = pace.is_absent
        if size["rank"] in changed_ranks:
            pace, is_removed = _changed(trace, pace, changes, edits, of_trace(classes, size["trace_id"]))
        paces.append(pace)
        removed.append(is_removed)
    return list(zip(job.replay(paces), removed, strict=True))


def _like_the_others(session: Session, group: Group, job: Job, stragglers: set[int]) -> list[Edit]:
    if not stragglers:
        return []
    slow: list[RankSample] = []
    others: list[RankSample] = []
    for size, trace, pace in zip(group.traces, job.traces, job.measured, strict=True):
        timeline = trace.timeline
        opens, closes = timeline.steps.start, timeline.steps.end
        span = (opens.min(), closes.max()) if len(opens) else (timeline.begins, timeline.work.end.max())
        sample = RankSample(replace(timeline, begins=span[0]), pace, span[1])
        (slow if size["rank"] in stragglers else others).append(sample)
    return [like_the_others(session, rank, others) for rank in slow if others]


def _changed(
    trace: TraceGraph, pace: Pace, changes: list[Change], edits: list[Edit], classes: Columns
) -> tuple[Pace, Flags]:
    """The fixes' edits come first, and the changes scale what those leave."""
    work, calls, steps = trace.timeline.work, trace.timeline.calls, trace.timeline.steps
    applies = np.zeros(len(work.start), np.intp)  # the place of each one's change, from 1
    places, is_found = find(classes["class_id"], work.class_id)
    applies[is_found] = classes["change"][places]
    for change, count in zip(changes, np.bincount(applies, minlength=len(changes) + 1)[1:], strict=True):
        change.calls += int(count)

    for change in changes:
        if change.kind == "host" and np.isfinite(work.launch).any():
            change.calls += int(np.isfinite(work.launch).sum())
            times = np.concatenate([work.launch, work.end, calls.start, calls.end, steps.opens, steps.closes])
            times = times[np.isfinite(times)]
            faster = Spans(times.min(keepdims=True), times.max(keepdims=True), np.array([1 / change.factor]))
            pace = replace(pace, host=HostClock.measured(trace.host_waits).shortened(faster))
    pace, _ = apply(edits, trace.timeline, trace.host_waits, pace)
    factors = np.array([1.0, *(change.factor for change in changes)])[applies]
    return replace(pace, duration=np.round(pace.duration / factors)), np.isinf(factors) | pace.is_absent
