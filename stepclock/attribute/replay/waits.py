"""Who waited for what: the host for the GPU, and work for its launch, its stream and other streams.

A trace does not say which stream or event a wait was for. So a wait is taken to be for all that it can have been for:
on each stream, the last work that was launched before it and had ended by the time it was over. An event stands
for the work before its record, so a wait for one is for nothing that was launched later.
Every delay is set so that the measured times follow from the measured durations exactly.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from stepclock.attribute.replay.memory import Tally
from stepclock.attribute.replay.search import Marks, Pairs, Search
from stepclock.attribute.replay.timeline import COMM, ENQUEUE_NS, NONE, POLL_SKEW_NS, Flags, Places, Timeline, Times

_DEEP_QUEUE = 256  # pending work from which a slow launch is put down to a full queue; CUDA's holds about 1,000
_PROMPT_SHARE = 0.05  # a host that resumes within this share of its pause after the GPU drains was waiting for it

# How long after a wait is over its work may seem to end, through rounding and the drift between two clocks.
_STREAM_SKEW_NS = 1_000
_HOST_SKEW_NS = 20_000
_DEVICE_SYNC_SKEW_NS = 1_000_000


@dataclass(frozen=True)
class Links:
    """Each `waiter` goes on no sooner than `delay` after its `work` ends."""

    waiter: Places
    work: Places
    delay: Times


@dataclass(frozen=True)
class HostWaits:
    """The spans in which the host waited for the GPU, in order and without overlaps."""

    event_id: Places  # of the call; -1 for a wait that was inferred
    arrival: Times
    resume: Times
    cost: Times  # what it takes even if the GPU is ready: the last part of the span
    links: Links


@dataclass(frozen=True)
class WorkWaits:
    """For each piece of work, the least time from its launch to its start, and from the end of its stream's last."""

    launch_delay: Times
    stream_delay: Times
    links: Links  # to other streams


def find_waits(timeline: Timeline, tally: Tally) -> tuple[HostWaits, WorkWaits]:
    search = Search(timeline.work)
    waits = _host_waits(timeline, search, tally), _work_waits(timeline, search, tally)
    tally.check()
    return waits


@dataclass(frozen=True)
class _Blocked:
    """Spans in which one of the host's threads may have been waiting for the GPU."""

    start: Times
    end: Times
    skew: Times  # how long after the span the awaited work may seem to end
    most_cost: Times
    event_id: Places

    @classmethod
    def inferred(cls, start: Times, end: Times, skew: float) -> Self:
        return cls(start, end, np.full(len(start), skew), np.full(len(start), np.inf), np.full(len(start), -1))

    @classmethod
    def in_order(cls, parts: list[Self]) -> Self:
        order = np.argsort(np.concatenate([part.end for part in parts]), kind="stable")
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts])[order] for field in fields(cls)))


def _blocking_calls(timeline: Timeline) -> _Blocked:
    """Syncs, and launches that a full queue held up."""
    work, calls = timeline.work, timeline.calls
    launches = np.sort(work.launch)
    launched = np.searchsorted(launches, calls.start, "right")
    own_work = launched - np.searchsorted(launches, calls.start)
    pending = launched - own_work - np.searchsorted(np.sort(work.end), calls.start, "right")
    enqueue = ENQUEUE_NS * np.maximum(own_work, 1.0)
    is_held = calls.enqueues & ~calls.is_sync & (pending >= _DEEP_QUEUE) & (calls.end - calls.start > 2 * enqueue)
    skew = np.where(is_held, 0, np.where(calls.is_device_sync, _DEVICE_SYNC_SKEW_NS, _HOST_SKEW_NS))
    most_cost, blocks = np.where(is_held, enqueue, np.inf), calls.is_sync | is_held
    return _Blocked(calls.start[blocks], calls.end[blocks], skew[blocks], most_cost[blocks], calls.event_id[blocks])


def _host_waits(timeline: Timeline, search: Search, tally: Tally) -> HostWaits:
    work = timeline.work
    parts = [_blocking_calls(timeline), _Blocked.inferred(timeline.polls.start, timeline.polls.end, POLL_SKEW_NS)]
    blocked = _Blocked.in_order(parts if timeline.records_syncs else [*parts, _unrecorded_waits(timeline)])
    called, resume = blocked.start, blocked.end

    # The threads of a process share one host clock, which is not waiting while any of them launches kernels.
    kernel_launches = np.append(NONE, np.sort(work.launch[work.is_kernel]))
    last_launch = kernel_launches[np.searchsorted(kernel_launches, resume) - 1]
    arrival = np.maximum.reduce([called, last_launch, np.append(NONE, resume)[:-1]])

    ended = resume + blocked.skew
    for_event = np.isin(blocked.event_id, timeline.calls.event_id[timeline.calls.is_event_sync])
    launched = called.copy()
    launched[for_event] = np.minimum(called[for_event], _last_recorded_launch(timeline, ended[for_event]))
    waiters = Marks(np.arange(len(resume)), launched, ended, resume)

    def awaited_by_host() -> Iterator[Pairs]:
        yield from search.last_on_main_streams(waiters)
        yield search.latest_on_side_streams(waiters)
        yield search.first_to_wait_for_side_streams(waiters)

    waiter, awaited = tally.collect(awaited_by_host())
    ready = _latest(len(resume), waiter, work.end[awaited])
    late = resume - np.maximum(ready, arrival)
    cost = np.where(ready > NONE, np.clip(late, 0, blocked.most_cost), late)
    delay = np.where(cost < late, resume - ready, late)
    return HostWaits(blocked.event_id, arrival, resume, cost, Links(waiter, awaited, delay[waiter]))


def _last_recorded_launch(timeline: Timeline, ended: Times) -> Times:
    """The last launch of the work that had `ended`, and that was the last on its stream when an event was recorded.

    A server that overlaps its steps waits for the previous one, and goes on while the GPU is amid the present one.
    """
    work, records = timeline.work, timeline.calls.start[timeline.calls.is_event_record]
    if not len(ended) or not len(records) or (work.launch == NONE).any():
        return np.full(len(ended), np.inf)
    next_launch = np.where(np.roll(work.is_first, -1), np.inf, np.roll(work.launch, -1))
    is_recorded = np.searchsorted(records, next_launch) > np.searchsorted(records, work.launch)
    end, launch = work.end[is_recorded], work.launch[is_recorded]
    order = np.argsort(end, kind="stable")
    latest: Times = np.maximum.accumulate(np.append(NONE, launch[order]))
    return latest[np.searchsorted(end[order], ended, "right")]


def _work_waits(timeline: Timeline, search: Search, tally: Tally) -> WorkWaits:
    work = timeline.work
    previous_end = work.previous(work.end)
    since_launch, since_previous = work.start - work.launch, work.start - previous_end
    usual_gap = _usual(since_previous[(work.launch < previous_end) & (since_previous < ENQUEUE_NS)])
    usual_latency = _usual(since_launch[(work.launch > previous_end) & (since_launch < 3 * ENQUEUE_NS)])
    after_launch, after_previous = work.launch + usual_latency, previous_end + usual_gap
    ready = np.maximum(after_launch, after_previous)

    may_wait = _may_wait(timeline)
    waiters = Marks(
        np.arange(len(ready)),
        np.where(work.launch > NONE, work.launch, work.start),
        work.start + _STREAM_SKEW_NS,
        work.turn,
    )

    def awaited_by_work() -> Iterator[Pairs]:
        asking = waiters[may_wait | (work.start > ready + _STREAM_SKEW_NS)]
        yield from search.last_on_main_streams(asking)
        yield search.latest_on_side_streams(asking)
        for stream in search.main_streams:
            yield search.first_to_wait_for_side_streams(waiters[stream][may_wait[stream]])

    def needed(waiter: Places, awaited: Places) -> Pairs:
        held_up = work.end[awaited] + usual_gap > ready[waiter]
        keep = (work.stream[waiter] != work.stream[awaited]) & (may_wait[waiter] | held_up)
        waiter, awaited = waiter[keep], awaited[keep]
        # What the work before it on the stream already waits for needs no second link.
        keep = (np.diff(awaited, prepend=-1) != 0) | (np.diff(work.stream[waiter], prepend=-1) != 0)
        return waiter[keep], awaited[keep]

    waiter, awaited = tally.collect(needed(*found) for found in awaited_by_work())
    end = work.end[awaited]
    all_ready = np.maximum(ready, _latest(len(ready), waiter, end) + usual_gap)

    def delay(measured: Times, usual: float, is_last: Flags) -> Times:
        """The last thing to be ready keeps all of the measured delay, and the others no more than the usual one."""
        return np.where(np.isfinite(measured), np.where(is_last, measured, np.minimum(measured, usual)), NONE)

    return WorkWaits(
        delay(since_launch, usual_latency, after_launch == all_ready),
        delay(since_previous, usual_gap, after_previous == all_ready),
        Links(waiter, awaited, delay(work.start[waiter] - end, usual_gap, end + usual_gap == all_ready[waiter])),
    )


def _may_wait(timeline: Timeline) -> Flags:
    """The work that can have been told to wait for another stream, whether or not that held it up."""
    work, calls = timeline.work, timeline.calls
    if not calls.is_stream_wait.any():
        return np.ones(len(work.start), bool)
    told = calls.start[calls.is_stream_wait & ~calls.in_collective]
    previous = work.previous(work.launch)
    follows_wait = np.searchsorted(told, work.launch, "right") > np.searchsorted(told, previous)
    in_graph = work.launch == previous
    may_wait: Flags = follows_wait | in_graph | (work.launch == NONE) | (work.bucket == COMM)
    return may_wait


def _unrecorded_waits(timeline: Timeline) -> _Blocked:
    """For a trace without sync calls: the host's pauses that end just as the GPU runs out of work."""
    work = timeline.work
    moments = np.unique(np.concatenate([work.launch, timeline.steps.closes, [NONE]]))
    drained = np.maximum.accumulate(_latest(len(moments), np.searchsorted(moments, work.launch), work.end))[1:-1]
    paused, resumed = moments[1:-1], moments[2:]
    is_wait = (drained <= resumed) & (resumed - drained <= _PROMPT_SHARE * (resumed - paused))
    return _Blocked.inferred(paused[is_wait], resumed[is_wait], 0)


def _latest(count: int, places: Places, times: Times) -> Times:
    latest = np.full(count, NONE)
    np.maximum.at(latest, places, times)
    return latest


def _usual(delays: Times) -> float:
    return max(float(np.floor(np.median(delays))), 0) if len(delays) else 0
