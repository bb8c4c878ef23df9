"""The scanner's work in NumPy, for an installation without a C compiler.

It lifts the numbers out of a whole block of text, and cuts what is left into events. Only the distinct ones are then
parsed, to see that they are valid and that their holes are where SQL expects them.
"""

import re
from collections.abc import Callable
from concurrent.futures import Executor
from itertools import repeat

import msgspec
import numpy as np

from stepclock.ingest.formats.kineto import chunks
from stepclock.ingest.formats.kineto.chunks import COLUMNS, LIFTED, Chunk, Numbers, RowPool
from stepclock.ingest.formats.kineto.lifting import ARGS_KEYS, EVENT_KEYS, FILLER, HOLE, lift
from stepclock.ingest.formats.kineto.validity import count_values

_SPACE = rb"[ \t\r\n]*+"
_FIRST_EVENT, _NEXT_EVENT = re.compile(_SPACE + rb"\{"), re.compile(_SPACE + b"," + _SPACE + rb"\{")
_BETWEEN_EVENTS = re.compile(rb"\}" + _NEXT_EVENT.pattern)
_COLUMN_OF = {key.encode(): column for key, column in (EVENT_KEYS | ARGS_KEYS | {"args": "args"}).items()}
_KEY = re.compile(rb'"(%b)"\s*:' % b"|".join(_COLUMN_OF))
_ESCAPED_KEY = re.compile(rb'\\u[^"]{0,200}"\s*:')
_SHARED_BYTES = 3 << 20  # of text at a time. On less, two threads mostly wait for each other's turn in Python
_OWN_SHARE = 0.4  # of the lifting, where a helper does the rest while this share is cut into events
_LENGTHS_KEPT = 4  # a template's events differ in the lengths of their numbers
_FIRST_MARK = 10**18  # larger than any number that is lifted

# What is known of an event with holes: which hole has each lifted column, then its template and its holes' count.
_Form = tuple[int, ...]
_INVALID, _ODD = -1, -2  # in place of a template. An odd event is its own, since SQL could mistake its holes
_NO_HOLE = 1 << 40  # past all numbers, where a 0 stands
_NO_HOLES = (_NO_HOLE,) * len(LIFTED)


class ArrayScanner:
    """A `chunks.Scanner`. It stops at a fault, and also where the text between two events changes."""

    def __init__(self, on_chunk: Callable[[Chunk], None], pool: RowPool, helper: Executor | None = None) -> None:
        self._on_chunk, self._pool, self._helper = on_chunk, pool, helper
        self.text_bytes = _SHARED_BYTES if helper else chunks.SCANNED_BYTES
        self._first_detail = self._row_count = 0
        self._rows = self._pool.take()
        self._forget_templates()

    def scan(self, trace_id: int, text: bytes, first_event: int) -> tuple[int, int]:
        opening = (_NEXT_EVENT if first_event else _FIRST_EVENT).match(text)
        between = opening and _BETWEEN_EVENTS.search(text, opening.end())
        if not (opening and between) or HOLE in text or FILLER in text:
            return 0, 0
        start, end = opening.end(), text.rindex(between[0])
        view, gap = memoryview(text), between[0]
        cut = text.find(gap, start + int(_OWN_SHARE * (end - start)), end)
        if not self._helper or cut < 0:
            return self._take(trace_id, text, start, gap, lift(view[start:end]), first_event)[:2]
        rest = self._helper.submit(lift, view[cut + len(gap) : end])
        size, count, is_all = self._take(trace_id, text, start, gap, lift(view[start:cut]), first_event)
        if not is_all:
            return size, count
        further_size, more, _ = self._take(trace_id, text, cut + len(gap), gap, rest.result(), first_event + count)
        return further_size or size, count + more

    def _take(
        self, trace_id: int, text: bytes, start: int, gap: bytes, lifted: tuple[bytes, Numbers], first_event: int
    ) -> tuple[int, int, bool]:
        """Of a part of `text`, lifted from `start`: where its valid events end, their count, and if that is all."""
        holed, numbers = lifted
        # Each lacks its braces. A cut that was not between two events leaves an invalid one before it.
        events = holed.rsplit(gap)  # as `split`, which searches half as fast
        forms = self._forms_of(events).T
        holes, templates, hole_counts = forms[:-2], forms[-2], forms[-1]
        count, end = int(np.argmax(np.append(templates, _INVALID) == _INVALID)), start + len(holed)

        rows = np.empty((len(COLUMNS), len(events)), np.int64)
        first_holes = np.cumsum(hole_counts) - hole_counts
        np.append(numbers, 0).take(first_holes + holes, out=rows[: len(LIFTED)], mode="clip")
        rows[len(LIFTED)] = templates
        if count < len(events) or _ODD in templates:
            ends = start + np.cumsum([len(event) + len(gap) for event in events]) - len(gap)
            for row in np.flatnonzero(templates[:count] == _ODD):
                rows[len(LIFTED), row] = self._number_of(text[ends[row] - len(events[row]) - 1 : ends[row] + 1])
            end = int(ends[count - 1])
        self._add_rows(rows[:, :count], trace_id, first_event)
        return (end + 1 if count else 0), count, count == len(events)

    def add(self, trace_id: int, events: list[bytes], first_event: int) -> None:
        rows = np.zeros((len(COLUMNS), len(events)), np.int64)
        rows[len(LIFTED)] = list(map(self._number_of, events))
        self._add_rows(rows, trace_id, first_event)

    def flush(self) -> None:
        if self._row_count:
            templates = b"[%b]" % b",".join(self._templates)
            self._on_chunk(Chunk(self._first_detail, self._rows[:, : self._row_count], templates))
            self._first_detail += len(self._templates)
            self._rows, self._row_count = self._pool.take(), 0

    def _forget_templates(self) -> None:
        """Until then they serve chunk after chunk."""
        self._template_bytes = self._known_bytes = 0
        self._templates: dict[bytes, int] = {}  # with their numbers
        self._forms = np.empty((0, len(LIFTED) + 2), np.int64)
        self._form_numbers: dict[bytes, int] = {}  # by an event's text, with its fillers or without

    def _add_rows(self, rows: Numbers, trace_id: int, first_event: int) -> None:
        rows[-2], rows[-1] = trace_id, np.arange(first_event, first_event + rows.shape[1])
        while rows.size:
            fitting, rows = np.hsplit(rows, [self._pool.events - self._row_count])
            for name, room, values in zip(COLUMNS, self._rows[:, self._row_count :], fitting, strict=True):
                if name not in self._pool.unread:
                    room[: len(values)] = values
            self._row_count += fitting.shape[1]
            if self._row_count == self._pool.events:
                self.flush()
        if max(self._template_bytes, self._known_bytes // _LENGTHS_KEPT) >= chunks.CHUNK_TEXT_BYTES:
            self.flush()
            self._forget_templates()

    def _number_of(self, template: bytes) -> int:
        self._template_bytes += 0 if template in self._templates else len(template)
        return self._templates.setdefault(template, len(self._templates))

    def _forms_of(self, events: list[bytes]) -> Numbers:
        known = self._form_numbers
        new_forms: list[_Form] = []
        numbers = np.fromiter(map(known.get, events, repeat(-1)), np.intp, len(events))
        for place in np.flatnonzero(numbers < 0).tolist():
            if (bare := events[place].translate(None, FILLER)) not in known:
                known[bare] = len(self._forms) + len(new_forms)
                new_forms.append(self._form(b"{%b}" % bare))
            self._known_bytes += len(events[place])
            numbers[place] = known[events[place]] = known[bare]
        if new_forms:
            self._forms = np.concatenate([self._forms, new_forms])
        return self._forms.take(numbers, axis=0)

    def _form(self, event: bytes) -> _Form:
        template, count = event.replace(HOLE, b"0"), event.count(HOLE)
        if count_values(b"[%b]" % template) != 1:
            return *_NO_HOLES, _INVALID, count
        if (holes := _holes_by_column(event, count)) is None:
            return *_NO_HOLES, _ODD, count
        return *(holes.get(column, _NO_HOLE) for column in LIFTED), self._number_of(template), count


def _holes_by_column(event: bytes, count: int) -> dict[str, int] | None:
    """Found by parsing a valid event with another mark in each hole. None if the event is odd."""
    columns = [_COLUMN_OF[key] for key in _KEY.findall(event)]
    if len(set(columns)) < len(columns) or _ESCAPED_KEY.search(event):
        return None
    marks = range(_FIRST_MARK, _FIRST_MARK + count)
    try:
        members = msgspec.json.decode(event.replace(b"%", b"%%").replace(HOLE, b"%d") % tuple(marks))
    except (msgspec.DecodeError, RecursionError):  # as for a number that is out of range
        return None
    args = members["args"] if isinstance(members.get("args"), dict) else {}
    holes = {
        column: value - _FIRST_MARK
        for found, keys in ((members, EVENT_KEYS), (args, ARGS_KEYS))
        for key, column in keys.items()
        if type(value := found.get(key)) is int and value in marks
    }
    return holes if sorted(holes.values()) == list(range(count)) else None
