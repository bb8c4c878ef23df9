"""What a scanner makes of events: rows of numbers, and the few templates that they fill. scanner.c explains them."""

import mmap
from collections.abc import Callable, Collection
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Protocol, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

CHUNK_EVENTS = 1_000_000  # 88 MB of rows. To plan a chunk takes as long as to write 100,000 events
CHUNK_TEXT_BYTES = 8 << 20  # of templates
SCANNED_BYTES = 1 << 19  # of text at a time, so that a scanner soon takes over again after a fault
LIFTED = ("ts_ns", "dur_ns", "pid", "tid", "a", "b", "c", "d")  # as in scanner.c
COLUMNS = (*LIFTED, "template", "trace_id", "event_id")

Numbers = NDArray[np.int64]
Scalar = TypeVar("Scalar", bound=np.generic)


@dataclass
class Chunk:
    """Consecutive events, of one trace or of several."""

    first_detail: int  # the id of its first template among those of all chunks
    rows: Numbers  # a line for each of the COLUMNS
    templates: bytes  # as a JSON array

    def grouped(self, templates: Numbers, kinds: Numbers, unread: Collection[str] = ()) -> dict[str, Numbers]:
        """The columns, with only the rows of these templates, in the order of their kinds' numbers.

        Most queries read one kind of event, and can then skip the others. The chunk's own rows are overwritten.
        The `unread` columns are left in disorder.
        """
        own = self.rows[COLUMNS.index("template")]
        kind_of = np.full(max(own.max(), templates.max(initial=0)) + 1, -1, np.int8)
        kind_of[templates] = kinds
        own_kinds = kind_of[own]
        order = own_kinds.argsort(kind="stable")[np.count_nonzero(own_kinds < 0) :]
        for name, values in zip(COLUMNS, self.rows, strict=True):
            if name not in unread:
                values[: len(order)] = values.take(order)
        return dict(zip(COLUMNS, self.rows[:, : len(order)], strict=True))


def untouched(count: int, kind: type[Scalar]) -> NDArray[Scalar]:
    """Zeros that take memory only as they are written. NumPy's own ask for huge pages, slow to get in a VM."""
    return np.frombuffer(mmap.mmap(-1, count * np.dtype(kind).itemsize, access=mmap.ACCESS_COPY), kind)


class RowPool:
    """Room for the rows of chunks. To use it again is faster than to get fresh memory."""

    def __init__(self, events: int, unread: Collection[str] = ()) -> None:
        self.events = events  # in a chunk, at most
        self.unread = unread  # lifted columns that a scanner need not write, and that then take no memory
        self._spare: list[Numbers] = []

    def take(self) -> Numbers:
        room = self._spare.pop() if self._spare else untouched(len(COLUMNS) * self.events, np.int64)
        return room.reshape(len(COLUMNS), self.events)

    def give_back(self, chunk: Chunk) -> None:
        """From any thread, once nothing reads its rows."""
        self._spare.append(cast(Numbers, chunk.rows.base))


class Scanner(Protocol):
    text_bytes: int  # how much text it takes best at a time

    def __init__(self, on_chunk: Callable[[Chunk], None], pool: RowPool, helper: Executor | None = None) -> None:
        """It hands on each chunk once that is full, and the last at `flush`. A `helper` has a core to spare."""

    def scan(self, trace_id: int, text: bytes, first_event: int) -> tuple[int, int]:
        """Takes valid events from the start of a part of their list. Returns their size in bytes, and their count."""

    def add(self, trace_id: int, events: list[bytes], first_event: int) -> None:
        """Takes any valid JSON values."""

    def flush(self) -> None: ...
