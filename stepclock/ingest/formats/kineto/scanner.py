"""Calls scanner.c, which turns events into rows of numbers and the few templates that they fill."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from stepclock.ingest.formats.kineto.library import library as built_library

CHUNK_EVENTS = 400_000  # 35 MB of rows
CHUNK_TEXT_BYTES = 8 << 20  # of templates: as much as a piece holds
_SCANNED = ("ts_ns", "dur_ns", "pid", "tid", "a", "b", "c", "d", "template")  # as in scanner.c

Column = np.ndarray[tuple[int], np.dtype[np.int64]]


class _Fields(ctypes.Structure):
    """`Chunk` in scanner.c."""

    _fields_ = [
        *((name, ctypes.c_int64) for name in ("row_capacity", "text_capacity", "slot_count")),
        *((name, ctypes.c_int64) for name in ("row_count", "text_size", "template_count", "like_row")),
        *((name, ctypes.c_void_p) for name in ("rows", "text", "templates", "slots")),
    ]


@cache
def _library() -> ctypes.CDLL:
    """Its calls release the GIL."""
    library = built_library()
    assert library
    text: list[Any] = [ctypes.POINTER(_Fields), ctypes.c_char_p, ctypes.c_int64]
    library.scan_events.argtypes, library.scan_events.restype = [*text, ctypes.c_bool], ctypes.c_int64
    library.add_event.argtypes, library.add_event.restype = text, ctypes.c_bool
    return library


class Chunk:
    """Consecutive events, of one trace or of several. Its memory is taken only as it fills."""

    def __init__(self, first_detail: int, text_bytes: int) -> None:
        self.first_detail = first_detail  # the id of its first template among those of all chunks
        self._rows = np.empty((len(_SCANNED) + 2, CHUNK_EVENTS), np.int64)
        self._text = np.empty(text_bytes, np.uint8)
        self._templates = np.empty((CHUNK_EVENTS, ctypes.c_int64.in_dll(_library(), "template_bytes").value), np.uint8)
        self._slots = np.zeros(1 << CHUNK_EVENTS.bit_length(), np.int32)
        addresses = (array.ctypes.data for array in (self._rows, self._text, self._templates, self._slots))
        self.fields = _Fields(CHUNK_EVENTS, text_bytes, len(self._slots), 0, 0, 0, 0, *addresses)

    def label(self, first_row: int, trace_id: int, first_event: int) -> int:
        """Says whose the rows from `first_row` on are, and returns their count."""
        trace_ids, event_ids = self._rows[-2:, first_row : self.fields.row_count]
        trace_ids[:], event_ids[:] = trace_id, np.arange(first_event, first_event + len(event_ids))
        return len(event_ids)

    def columns(self) -> dict[str, Column]:
        return dict(zip((*_SCANNED, "trace_id", "event_id"), self._rows[:, : self.fields.row_count], strict=True))

    def group(self, templates: Column, kinds: Column) -> dict[str, Column]:
        """The columns, with only the rows of these templates, in the order of their kinds' numbers.

        Most queries read one kind of event, and can then skip the others. The chunk's own rows are overwritten.
        """
        columns = self.columns()
        kind_of = np.full(self.fields.template_count, -1, np.int8)
        kind_of[templates] = kinds
        own_kinds = kind_of[columns["template"]]
        order = own_kinds.argsort(kind="stable")[np.count_nonzero(own_kinds < 0) :]
        for values in columns.values():
            values[: len(order)] = values.take(order)
        return {name: values[: len(order)] for name, values in columns.items()}

    def templates(self) -> bytes:
        """As a JSON array."""
        return b"".join((b"[", self._text[: self.fields.text_size - 1].data, b"]"))


class Scanner:
    """Hands each chunk to `on_chunk` once it is full, and the last at `flush`."""

    def __init__(self, on_chunk: Callable[[Chunk], None]) -> None:
        self._on_chunk = on_chunk
        self._chunk = Chunk(0, CHUNK_TEXT_BYTES)

    def scan(self, trace_id: int, text: bytes, first_event: int) -> tuple[int, int]:
        """Takes the valid events at the start of a part of their list. Returns their size in bytes, and their count."""
        fields = self._chunk.fields
        if fields.row_count == fields.row_capacity or fields.text_size > 0.9 * fields.text_capacity:
            self.flush()
        first_row = self._chunk.fields.row_count
        size = _library().scan_events(self._chunk.fields, text, len(text), first_event > 0)
        return size, self._chunk.label(first_row, trace_id, first_event)

    def add(self, trace_id: int, events: list[bytes], first_event: int) -> None:
        """Takes any valid JSON values."""
        first_row = self._chunk.fields.row_count
        for event in events:
            while not _library().add_event(self._chunk.fields, event, len(event)):
                first_event += self._chunk.label(first_row, trace_id, first_event)
                self.flush(room_bytes=len(event) + 1)
                first_row = 0
        self._chunk.label(first_row, trace_id, first_event)

    def flush(self, room_bytes: int = 0) -> None:
        full = self._chunk
        self._chunk = Chunk(full.first_detail + full.fields.template_count, max(CHUNK_TEXT_BYTES, room_bytes))
        if full.fields.row_count:
            self._on_chunk(full)
