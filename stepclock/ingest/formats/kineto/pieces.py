"""Cuts a trace's text into pieces: valid JSON arrays of whole events, each small enough to parse at once.

A piece ends at a guessed boundary, which msgspec confirms by parsing it. A piece that fails is walked event by event.
Where the scanner is built, it takes the valid events first, and only what it stops at becomes a piece.
"""

import codecs
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from stepclock.ingest.faults import Empty, NotATrace, NotJson, Unreadable
from stepclock.ingest.formats.kineto.mend import STRAY_COMMA, TOO_DEEP, Unmendable, mend, ran_out
from stepclock.ingest.formats.kineto.validity import count_values, valid_value_at

PIECE_BYTES = 8 << 20
MAX_EVENT_BYTES = 16 << 20  # also for the metadata on either side of the events; real events stay under 100 kB
_LEAST_MEAN_EVENT_BYTES = 16  # less than a name and a time take
_NEAR_BYTES = 1 << 16  # how far to look for the end of an event

Scan = Callable[[bytes, int], tuple[int, int]]  # of text and its first event's position: the bytes and events taken

_EVENTS_KEY = re.compile(rb'"traceEvents"\s*:\s*\[')
_TRACE_KEY = re.compile(rb'"(?:schemaVersion|deviceProperties|traceEvents|baseTimeNanoseconds)"')
_FIRST_EVENT = re.compile(rb'\[\s*\{.{0,65536}?"ph"\s*:', re.DOTALL)
_BOUNDARY = re.compile(rb"\}(?=\s*,\s*\{)")
_LIKELY_BOUNDARY = re.compile(rb'\}(?=\s*,\s*\{\s*"(?:ph|cat|name|pid|ts|args)")')  # not one inside a list in `args`
_AFTER_EVENT = re.compile(rb"\s*[,\]]")
_AFTER_LAST_EVENT = re.compile(rb"\s*[,\]]|[\s\0]*+\Z")  # at the end of the file, an event needs nothing after it
_COMMA = re.compile(rb"\s*,")
_SEPARATORS = re.compile(rb"[ \t\r\n,]*+")
_NOTHING = re.compile(rb"\s*\Z")


@dataclass(frozen=True)
class Piece:
    text: bytes
    first_event: int  # its position in the whole array


class TraceReader:
    """Iterate for the pieces. After the last, `metadata`, `mended`, `events` and `cut_off` are final."""

    def __init__(self, blocks: Iterable[bytes], piece_bytes: int = PIECE_BYTES, scan: Scan | None = None) -> None:
        self.metadata: dict[str, Any] = {}  # every top-level key but the events
        self.mended: Counter[str] = Counter()
        self.events = 0
        self.cut_off = False
        self._blocks = iter(blocks)
        self._piece_bytes = piece_bytes
        self._scan = scan
        self._buffer = b""
        self._offset = 0  # of the buffer, in the whole text
        self._exhausted = False
        self._array_closed = False

    def __iter__(self) -> Iterator[Piece]:
        is_object = self._read_head()
        while not self._array_closed and not self.cut_off:
            self._fill(self._piece_bytes)
            if self._scan and self._take_scanned_events(self._scan):
                continue
            text, count = self._take_valid_events()
            is_nearly_all = self._exhausted and len(self._buffer) < _NEAR_BYTES  # not worth a piece of its own
            if (not count or is_nearly_all) and (events := self._take_events_one_by_one()):
                text = b"[%b]" % b",".join([text[1:-1], *events] if count else events)
                count += len(events)
            _refuse_tiny_values(count, len(text))
            if count:
                yield Piece(text, self.events)
                self.events += count
        if not self.cut_off:
            self._read_tail(is_object)

    def _fill(self, size: int) -> None:
        blocks, held = [self._buffer], len(self._buffer)
        while held < size and not self._exhausted:
            block = next(self._blocks, None)
            self._exhausted = block is None
            blocks.append(block or b"")
            held += len(blocks[-1])
        self._buffer = b"".join(blocks)

    def _grow(self) -> bool:
        """Read more, for a value that is not yet whole. False at the end of the file or of the size limit."""
        if self._exhausted or len(self._buffer) > MAX_EVENT_BYTES:
            return False
        self._fill(min(4 * len(self._buffer), MAX_EVENT_BYTES) + 1)
        return True

    def _drop(self, size: int) -> None:
        self._buffer = self._buffer[size:]
        self._offset += size

    def _read_head(self) -> bool:
        """Consume all up to the first event. False for a bare array, which has no metadata."""
        self._fill(2 * _NEAR_BYTES)
        if self._buffer.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise NotJson("is saved as UTF-16: save it as UTF-8")
        while self._buffer.isspace() and self._grow():
            pass
        self._drop(len(self._buffer) - len(self._buffer.removeprefix(codecs.BOM_UTF8).lstrip()))
        self._fill(2 * _NEAR_BYTES)
        if not self._buffer and self._exhausted:
            raise Empty("is empty")
        if _FIRST_EVENT.match(self._buffer):
            self._drop(1)
            return False
        if self._buffer.startswith(b"["):
            raise NotATrace("is not a torch.profiler trace: its list holds no events")
        if not self._buffer.startswith(b"{"):
            raise NotJson(
                "is not a torch.profiler trace: it is neither JSON nor gzipped JSON. "
                "Nor is it from Nsight Systems, JAX or rocprofv3"
            )
        searched = 0
        for _ in range(16):  # user metadata may hold the same key, though not without end
            while not (key := _EVENTS_KEY.search(self._buffer, searched)):
                if not self._grow():
                    raise self._no_events()
            try:
                self._add_metadata(self._buffer[: key.end()] + b"]}")
            except Unmendable:
                searched = key.end()
            else:
                self._drop(key.end())
                return True
        raise self._no_events()

    def _no_events(self) -> Unreadable:
        if _EVENTS_KEY.search(self._buffer):
            return Unreadable("is corrupt: the text before its events is not JSON")
        if not _TRACE_KEY.search(self._buffer) or count_values(b"[%b]" % self._buffer):
            return NotATrace("is not a torch.profiler trace: it has no list of traceEvents")
        if self._exhausted:
            return Unreadable("is truncated before its first event")
        return _too_large("metadata")

    def _take_scanned_events(self, scan: Scan) -> int:
        size, count = scan(self._buffer, self.events)
        _refuse_tiny_values(count, size)
        self._drop(size)
        self.events += count
        return count

    def _take_valid_events(self) -> tuple[bytes, int]:
        near_end = max(0, len(self._buffer) - _NEAR_BYTES)
        cuts = [match.end() for match in _LIKELY_BOUNDARY.finditer(self._buffer, near_end)]
        cuts = cuts or [match.end() for match in _BOUNDARY.finditer(self._buffer, near_end)]
        if not cuts:
            return b"", 0
        comma = _COMMA.match(self._buffer)  # left by the piece before
        text = b"".join((b"[", memoryview(self._buffer)[comma.end() if comma else 0 : cuts[-1]], b"]"))
        if count := count_values(text):
            self._drop(cuts[-1])
        return text, count

    def _take_events_one_by_one(self) -> list[bytes]:
        buffer, position = self._buffer, 0
        events: list[bytes] = []
        while True:
            separators = _SEPARATORS.match(buffer, position)
            assert separators
            start = separators.end()
            is_last = buffer[start : start + 1] == b"]"
            try:
                event, end = (b"", start + 1) if is_last else self._event_at(start)
            except Unmendable as error:
                if not events:
                    self._read_on_or_fail(error.position)
                break
            if separators[0].count(b",") > (0 if is_last else 1):
                self.mended[STRAY_COMMA] += 1
            position = end
            if is_last:
                self._array_closed = True
                break
            events.append(event)
            _refuse_tiny_values(len(events), position)
        self._drop(position)
        return events

    def _event_at(self, start: int) -> tuple[bytes, int]:
        followed_by = _AFTER_LAST_EVENT if self._exhausted else _AFTER_EVENT
        event = valid_value_at(self._buffer, start)
        if event and followed_by.match(self._buffer, start + len(event)):
            return event, start + len(event)
        mended = mend(self._buffer, start, followed_by=followed_by, is_event=True)
        self.mended.update(mended.faults)
        return mended.text, mended.end

    def _read_on_or_fail(self, position: int) -> None:
        if self._grow():
            return
        if not ran_out(self._buffer, position):
            raise Unreadable(f"is corrupt at byte {self._offset + position:,} of its JSON")
        if not self._exhausted:
            raise _too_large("an event")
        self.cut_off = True

    def _read_tail(self, is_object: bool) -> None:
        self._fill(MAX_EVENT_BYTES + 1)
        if not self._exhausted:
            raise _too_large("text after its events")
        opening = b'{"traceEvents":[]' if is_object else b"{}"
        try:
            self._add_metadata(opening + self._buffer)
        except Unmendable as error:
            if not is_object or not ran_out(opening + self._buffer, error.position):
                raise Unreadable(
                    "is corrupt: other text follows its events, as when several ranks write to one path"
                ) from None
            self.cut_off = True

    def _add_metadata(self, text: bytes) -> None:
        if count_values(b"[%b]" % text) != 1:
            mended = mend(text, 0, followed_by=_NOTHING, is_event=False)
            self.mended.update(mended.faults)
            text = mended.text
        try:
            self.metadata.update(json.loads(text))
        except ValueError as error:  # Python refuses integers of thousands of digits
            raise Unreadable("is corrupt: a number in its metadata is too long") from error
        except RecursionError:
            raise Unreadable(TOO_DEEP) from None
        self.metadata.pop("traceEvents", None)


def looks_like_a_trace(head: bytes) -> bool:
    """From the start of a file's text."""
    text = head.removeprefix(codecs.BOM_UTF8).lstrip()
    return bool(_FIRST_EVENT.match(text) or (text.startswith(b"{") and _TRACE_KEY.search(text)))


def _refuse_tiny_values(count: int, size: int) -> None:
    if count > 1000 and size < count * _LEAST_MEAN_EVENT_BYTES:
        raise Unreadable("is corrupt: its event list holds values too small to be events")


def _too_large(what: str) -> Unreadable:
    return Unreadable(f"has {what} larger than the limit of {MAX_EVENT_BYTES >> 20} MiB")
