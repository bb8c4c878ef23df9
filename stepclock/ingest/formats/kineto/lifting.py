"""Lifts the numbers that differ from event to event out of a trace's text, with NumPy, eight bytes at a time.

It goes by the key before a number alone. Whether that is really an event's key is for array_scanner.py to check.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from stepclock.ingest.formats.kineto.chunks import Numbers

# The column of each key, as in scanner.c.
EVENT_KEYS = {"ts": "ts_ns", "dur": "dur_ns", "pid": "pid", "tid": "tid", "id": "c"}
ARGS_KEYS = {
    **dict.fromkeys(("External id", "external id", "Python parent id"), "a"),
    **dict.fromkeys(("Ev Idx", "Profiler Event Index"), "b"),
    **dict.fromkeys(("correlation", "Sequence number", "Python id"), "c"),
    "Record function id": "d",
}
HOLE, FILLER = b"\x01", b"\x02"  # stand for a number's first byte, and for each further one. JSON never holds them

Words = NDArray[np.uint64]  # eight bytes of text each, the first in the lowest place
Flags = NDArray[np.bool_]

_MARGIN = b" " * 40  # for the words that reach past either end of the text
_MOST_DIGITS = 15  # of an integer or of whole microseconds, so that nanoseconds fit in 64 bits
_MOST_DURATION_DIGITS = 9  # while a double is exact
_POWERS_OF_TEN = 10 ** np.arange(9, dtype=np.int64)
_FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)


def lift(text: bytes | memoryview) -> tuple[bytes, Numbers]:
    """The text with a hole of the same length for each plain number, and those numbers. Times become nanoseconds."""
    padded = bytearray().join((_MARGIN, text, _MARGIN))
    letters = np.frombuffer(padded, np.uint8)
    words: Words = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))  # one that starts at every byte

    is_digit = letters - np.uint8(ord("0")) < 10
    colons = np.flatnonzero((letters[:-2] == ord(":")) & (is_digit[1:-1] | is_digit[2:]))
    keys = words[colons - 8]
    chosen = np.flatnonzero(_are_keys(keys, *EVENT_KEYS, *ARGS_KEYS))
    starts, keys = colons[chosen] + 1, keys[chosen]
    starts += letters[starts] == ord(" ")

    values, sizes = _integers(words, starts)
    is_duration = _are_keys(keys, "dur")
    is_plain = (sizes > 0) & (sizes <= np.where(is_duration, _MOST_DURATION_DIGITS, _MOST_DIGITS))
    is_plain &= (sizes == 1) | (letters[starts] != ord("0"))

    times = np.flatnonzero(is_plain & (is_duration | _are_keys(keys, "ts")))
    values[times] *= 1000
    times = times[letters[starts[times] + sizes[times]] == ord(".")]
    fractions, decimals = _digits(words[starts[times] + sizes[times] + 1])
    is_plain[times] = (decimals > 0) & (decimals <= 3)
    values[times] += fractions * _POWERS_OF_TEN[np.maximum(3 - decimals, 0)]
    sizes[times] += 1 + decimals
    is_plain &= letters[starts + sizes] != ord(".")  # else 1.2.3 would leave 0.3, which is valid

    starts, sizes = starts[is_plain], sizes[is_plain]
    _fill(words, starts, sizes)
    letters[starts] = ord(HOLE)
    return letters[len(_MARGIN) : -len(_MARGIN)].tobytes(), values[is_plain]


@cache
def _in_each_byte(byte: int) -> np.uint64:
    return np.uint64(byte * 0x0101010101010101)


def _are_keys(words: Words, *keys: str) -> Flags:
    """Whether each word ends as one of these does in quotes."""
    ends = {f'"{key}"'.encode()[-8:] for key in keys}
    found = np.zeros(len(words), bool)
    for size in set(map(len, ends)):
        last_bytes = words >> np.uint64(64 - 8 * size)
        for end in ends:
            if len(end) == size:
                found |= last_bytes == np.uint64(int.from_bytes(end, "little"))
    return found


def _integers(words: Words, starts: Numbers) -> tuple[Numbers, Numbers]:
    """The value and the count of the digits at each start, up to sixteen."""
    values, sizes = _digits(words[starts])
    longer = np.flatnonzero(sizes == 8)
    more_values, more_sizes = _digits(words[starts[longer] + 8])
    values[longer] = values[longer] * _POWERS_OF_TEN[more_sizes] + more_values
    sizes[longer] += more_sizes
    return values, sizes


def _digits(words: Words) -> tuple[Numbers, Numbers]:
    """The value and the count of the digits that each word starts with. The words are overwritten."""
    words ^= _in_each_byte(ord("0"))
    marks = words + _in_each_byte(0x80 - 10)
    marks |= words
    marks &= _in_each_byte(0x80)  # the top bit of each byte that is above 9
    marks &= -marks  # only the first of those
    marks >>= np.uint64(7)
    marks -= np.uint64(1)  # all the bits before that byte
    marks &= _in_each_byte(1)
    marks *= _in_each_byte(1)  # whose top byte sums all eight
    counts = marks >> np.uint64(56)
    words <<= np.uint64(64) - (counts << np.uint64(3))  # only the digits stay, with zeros in front
    # Neighbours are joined: digits into pairs, those into fours, and those into one number.
    for size, kept in ((1, 0x00FF00FF00FF00FF), (2, 0x0000FFFF0000FFFF), (4, 0xFFFFFFFF)):
        words *= np.uint64((10**size << 8 * size) + 1)
        words >>= np.uint64(8 * size)
        words &= np.uint64(kept)
    return words.view(np.int64), counts.view(np.int64)


def _fill(words: Words, starts: Numbers, sizes: Numbers) -> None:
    """A word may reach into the next number, which is then written after it."""
    while len(starts):
        own = _FIRST_BYTES[np.minimum(sizes, 8)]
        words[starts] = (words[starts] & ~own) | (_in_each_byte(ord(FILLER)) & own)
        longer = np.flatnonzero(sizes > 8)
        starts, sizes = starts[longer] + 8, sizes[longer] - 8
