"""Calls scanner.c."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from stepclock.ingest.formats.kineto import chunks
from stepclock.ingest.formats.kineto.chunks import COLUMNS, Chunk
from stepclock.ingest.formats.kineto.library import library as built_library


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


class _Buffers:
    """Those of one chunk. Their memory is taken only as they fill."""

    def __init__(self, events: int, text_bytes: int) -> None:
        self._rows = np.empty((len(COLUMNS), events), np.int64)
        self._text = np.empty(text_bytes, np.uint8)
        self._templates = np.empty((events, ctypes.c_int64.in_dll(_library(), "template_bytes").value), np.uint8)
        self._slots = np.zeros(1 << events.bit_length(), np.int32)
        addresses = (array.ctypes.data for array in (self._rows, self._text, self._templates, self._slots))
        self.fields = _Fields(events, text_bytes, len(self._slots), 0, 0, 0, 0, *addresses)

    def label(self, first_row: int, trace_id: int, first_event: int) -> int:
        """Says whose the rows from `first_row` on are, and returns their count."""
        trace_ids, event_ids = self._rows[-2:, first_row : self.fields.row_count]
        trace_ids[:], event_ids[:] = trace_id, np.arange(first_event, first_event + len(event_ids))
        return len(event_ids)

    def as_chunk(self, first_detail: int) -> Chunk:
        templates = b"".join((b"[", self._text[: self.fields.text_size - 1].data, b"]"))
        return Chunk(first_detail, self._rows[:, : self.fields.row_count], templates)


class CompiledScanner:
    """A `chunks.Scanner` that takes all the valid events up to the first fault."""

    def __init__(self, on_chunk: Callable[[Chunk], None], events: int = chunks.CHUNK_EVENTS) -> None:
        self._on_chunk, self._events = on_chunk, events
        self._first_detail = 0
        self._buffers = _Buffers(events, chunks.CHUNK_TEXT_BYTES)

    def scan(self, trace_id: int, text: bytes, first_event: int) -> tuple[int, int]:
        fields = self._buffers.fields
        if fields.row_count == fields.row_capacity or fields.text_size > 0.9 * fields.text_capacity:
            self.flush()
        first_row = self._buffers.fields.row_count
        size = _library().scan_events(self._buffers.fields, text, len(text), first_event > 0)
        return size, self._buffers.label(first_row, trace_id, first_event)

    def add(self, trace_id: int, events: list[bytes], first_event: int) -> None:
        first_row = self._buffers.fields.row_count
        for event in events:
            while not _library().add_event(self._buffers.fields, event, len(event)):
                first_event += self._buffers.label(first_row, trace_id, first_event)
                self.flush(room_bytes=len(event) + 1)
                first_row = 0
        self._buffers.label(first_row, trace_id, first_event)

    def flush(self, room_bytes: int = 0) -> None:
        full, self._buffers = self._buffers, _Buffers(self._events, max(chunks.CHUNK_TEXT_BYTES, room_bytes))
        if full.fields.row_count:
            self._on_chunk(full.as_chunk(self._first_detail))
            self._first_detail += full.fields.template_count
