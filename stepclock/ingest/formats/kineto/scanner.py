"""Calls scanner.c."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from concurrent.futures import Executor
from functools import cache
from typing import Any

import numpy as np

from stepclock.ingest.formats.kineto import chunks
from stepclock.ingest.formats.kineto.chunks import Chunk, RowPool, untouched
from stepclock.ingest.formats.kineto.library import library as built_library


class _Fields(ctypes.Structure):
    """`Chunk` in scanner.c."""

    _fields_ = [
        *((name, ctypes.c_int64) for name in ("row_capacity", "text_capacity", "slot_count")),
        *((name, ctypes.c_int64) for name in ("row_count", "text_size", "template_count", "like_row", "unwritten")),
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


class CompiledScanner:
    """A `chunks.Scanner` that takes all the valid events up to the first fault."""

    text_bytes = chunks.SCANNED_BYTES

    def __init__(self, on_chunk: Callable[[Chunk], None], pool: RowPool, helper: Executor | None = None) -> None:
        self._on_chunk, self._pool = on_chunk, pool
        self._first_detail = 0
        self._text = untouched(chunks.CHUNK_TEXT_BYTES, np.uint8)
        self._templates = untouched(pool.events * ctypes.c_int64.in_dll(_library(), "template_bytes").value, np.uint8)
        self._begin_chunk()

    def scan(self, trace_id: int, text: bytes, first_event: int) -> tuple[int, int]:
        fields = self._fields
        if fields.row_count == fields.row_capacity or fields.text_size > 0.9 * fields.text_capacity:
            self.flush()
        first_row = self._fields.row_count
        size = _library().scan_events(self._fields, text, len(text), first_event > 0)
        return size, self._label(first_row, trace_id, first_event)

    def add(self, trace_id: int, events: list[bytes], first_event: int) -> None:
        first_row = self._fields.row_count
        for event in events:
            while not _library().add_event(self._fields, event, len(event)):
                first_event += self._label(first_row, trace_id, first_event)
                self.flush(room_bytes=len(event) + 1)
                first_row = 0
        self._label(first_row, trace_id, first_event)

    def flush(self, room_bytes: int = 0) -> None:
        if self._fields.row_count:
            templates = b"".join((b"[", self._text[: self._fields.text_size - 1].data, b"]"))
            self._on_chunk(Chunk(self._first_detail, self._rows[:, : self._fields.row_count], templates))
            self._first_detail += self._fields.template_count
        if len(self._text) != (text_bytes := max(chunks.CHUNK_TEXT_BYTES, room_bytes)):
            self._text = untouched(text_bytes, np.uint8)
        self._begin_chunk()

    def _begin_chunk(self) -> None:
        self._rows, self._slots = self._pool.take(), untouched(1 << self._pool.events.bit_length(), np.int32)
        addresses = (array.ctypes.data for array in (self._rows, self._text, self._templates, self._slots))
        unwritten = sum(1 << chunks.COLUMNS.index(name) for name in self._pool.unread)
        self._fields = _Fields(self._pool.events, len(self._text), len(self._slots), 0, 0, 0, 0, unwritten, *addresses)

    def _label(self, first_row: int, trace_id: int, first_event: int) -> int:
        """Says whose the rows from `first_row` on are, and returns their count."""
        trace_ids, event_ids = self._rows[-2:, first_row : self._fields.row_count]
        trace_ids[:], event_ids[:] = trace_id, np.arange(first_event, first_event + len(event_ids))
        return len(event_ids)
