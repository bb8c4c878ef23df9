"""Each trace's work, calls, steps and meetings as arrays.

Times are nanoseconds from the trace's first work, as floats: whole numbers stay exact, and -inf stands for "none".
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Times = NDArray[np.float64]
Places = NDArray[np.signedinteger[Any]]
Flags = NDArray[np.bool_]

NONE = -np.inf
COMM = 2  # in `Work.bucket`
POLL_SKEW_NS = 100_000  # a kernel sets the flag that the host polls a little before it ends
ENQUEUE_NS = 10_000  # what it costs the host to enqueue one piece of work when the queue has room


@dataclass(frozen=True)
class Work:
    """In order of stream, then of start."""

    event_id: Places
    class_id: Places
    device: Places
    step: Places  # -1 outside all steps
    bucket: Places  # attention, compute, comm, memory
    is_kernel: Flags
    is_first: Flags  # on its stream
    launch: Times
    start: Times
    end: Times

    @cached_property
    def stream(self) -> Places:
        """Numbered from 0, across devices."""
        return np.cumsum(self.is_first) - 1

    @cached_property
    def turn(self) -> Times:
        """An order that follows each stream and, even where the GPU's clock is ahead, each launch."""
        return running_max(np.maximum(self.start, self.launch), self.is_first)

    def previous(self, times: Times) -> Times:
        """Those of the work before, on the same stream."""
        return np.where(self.is_first, NONE, np.roll(times, 1))


@dataclass(frozen=True)
class Calls:
    event_id: Places
    start: Times
    end: Times
    is_sync: Flags
    is_device_sync: Flags
    is_event_sync: Flags
    is_event_record: Flags
    enqueues: Flags
    is_stream_wait: Flags
    in_collective: Flags


@dataclass(frozen=True)
class Polls:
    """The spans in which the host kept checking on the GPU."""

    start: Times
    end: Times


@dataclass(frozen=True)
class Steps:
    """In order of device, then of step."""

    device: Places
    step: Places
    is_chosen: Flags
    start: Times
    end: Times
    opens: Times  # its marker, on the host
    closes: Times


@dataclass(frozen=True)
class Members:
    """The trace's parts in meetings with other ranks. A batch of sends and receives is one piece of work in several."""

    work: Places
    meeting_id: Places
    wait: Times  # from the work's start to that of its transfer
    slack: Times  # how long before the last rank it arrived
    waits: Flags  # false for one that need not, such as a send that was buffered
    due: Times  # its end, on a clock that all ranks share


@dataclass(frozen=True)
class Timeline:
    trace_id: int
    origin_ns: int  # what the trace's own clock reads at time 0
    begins: float  # on the host
    records_syncs: bool
    work: Work
    calls: Calls
    polls: Polls
    steps: Steps
    members: Members


def running_max(values: Times, restarts: Flags) -> Times:
    """The maximum so far, starting anew at each of `restarts`. Complex numbers compare by their real part first."""
    pairs = np.cumsum(restarts).astype(np.complex128)
    pairs.imag = values
    return np.maximum.accumulate(pairs).imag.copy()


def rows_of(keys: Places, key: int) -> slice:
    """Where `key` lies in `keys`, which are sorted."""
    typed = keys.dtype.type(key)  # with another type, NumPy would convert all the keys for each search
    return slice(np.searchsorted(keys, typed), np.searchsorted(keys, typed, "right"))


class Cover:
    """The union of intervals whose `start` is sorted."""

    def __init__(self, start: Times, end: Times) -> None:
        self._start = start
        # After each count of intervals: how far they reach, and how much they cover.
        self._reach = np.maximum.accumulate(np.append(NONE, end))
        self._total = np.append(0, np.cumsum(np.maximum(self._reach[1:] - np.maximum(start, self._reach[:-1]), 0)))

    @property
    def total(self) -> float:
        return float(self._total[-1])

    def within(self, since: Times, until: Times) -> float:
        """How much of the spans from `since` to `until` it covers."""
        return self._before(until) - self._before(since)

    def _before(self, at: Times) -> float:
        begun = np.searchsorted(self._start, at)
        return float((self._total[begun] - np.maximum(self._reach[begun] - at, 0)).sum())
