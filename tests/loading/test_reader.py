"""The reader against `json.loads`: any layout, any block and piece size, cut anywhere, damaged anywhere."""

import gzip
import io
import json
import random

import pytest

from stepclock.ingest import stream
from stepclock.ingest.faults import Unreadable
from stepclock.ingest.formats.kineto.pieces import TraceReader

# Text that looks like the structure which the reader guesses at, or like a fault which it repairs.
TRAPS = [
    *('"', "\\", "/", "}", "]", "{", "[", ",", ":", " ", "\n", "\t", "\0", "é", "漢", "🙂", "\u2028", "N/A", "7,75"),
    *("},{", '},{"ph":"X"', '"}}, {', '"}]}', '", "pid": 1', '"traceEvents": [', '"[0, 1, ...]"', '/"', '": ,'),
]  # fmt: skip
KEYS = ["ph", "name", "cat", "pid", "args", "traceEvents", "Input Dims", "External id"]


def random_text(rng):
    return "".join(rng.choices(TRAPS, k=rng.randrange(5)))


def random_value(rng, depth=0):
    match rng.randrange(7 if depth < 3 else 4):
        case 0:
            return rng.choice([None, True, False, 0, -1, 2**64, 1e-7, -1.5e300, rng.randrange(10**9) / 1000])
        case 4:
            return [random_value(rng, depth + 1) for _ in range(rng.randrange(4))]
        case 5:
            return [random_object(rng, depth + 1) for _ in range(2)]
        case 6:
            return random_object(rng, depth + 1)
    return random_text(rng)


def random_object(rng, depth=0):
    return {rng.choice([*KEYS, random_text(rng)]): random_value(rng, depth) for _ in range(rng.randrange(4))}


def shuffled(rng, members):
    return dict(rng.sample(list(members.items()), len(members)))


def random_trace(rng):
    """The text of a trace, its events and its metadata."""
    events = [
        shuffled(rng, {"ph": "X", "name": random_text(rng), "pid": 1, "tid": 2, "ts": n, "args": random_object(rng)})
        for n in range(rng.randrange(1, 15))
    ]
    if rng.random() < 0.2:
        document, metadata = events, {}
    else:
        metadata = {"schemaVersion": 1} | {f"key {n}": random_value(rng) for n in range(rng.randrange(4))}
        document = shuffled(rng, metadata | {"traceEvents": events})
    text = json.dumps(
        document,
        ensure_ascii=rng.random() < 0.5,
        indent=rng.choice([None, None, 0, 2, "\t"]),
        separators=rng.choice([(",", ":"), (", ", ": "), ("\n,", " : "), (" ,\n\n", ":\t")]),
    ).replace("\n", rng.choice(["\n", "\r\n"]))
    return (rng.choice(["", "\n  ", "\ufeff"]) + text + rng.choice(["", "\n"])).encode(), events, metadata


class SmallReads(TraceReader):
    """Holds back the generous first read, which would take in all of a tiny trace."""

    def _fill(self, size):
        super()._fill(min(size, 4 * len(self._buffer) + 1024) if self._offset < 8 else size)


def read(text, block_bytes=1 << 20, piece_bytes=1 << 20):
    reader = SmallReads((text[at : at + block_bytes] for at in range(0, len(text), block_bytes)), piece_bytes)
    events = []
    for piece in reader:
        assert piece.first_event == len(events)
        events += json.loads(piece.text.decode())
    assert reader.events == len(events)
    return events, reader


@pytest.mark.parametrize("seed", range(8))
def test_a_valid_trace_is_read_as_json_loads_reads_it(seed):
    rng = random.Random(seed)
    for _ in range(100):
        text, expected, metadata = random_trace(rng)
        events, reader = read(text, rng.choice([1, 7, 64, 4096]), rng.choice([1, 50, 300, 2000, 1 << 20]))
        assert (events, reader.metadata) == (expected, metadata)
        assert not reader.mended and not reader.cut_off


def test_every_piece_size_gives_the_same_events():
    lookalike = {"ph": "X", "name": '"}, {"ph": "X", "name": "', "args": {"json": '{"a": {"b": "c"}}, {"d": "e"}]'}}
    expected = [{"ph": "M", "name": "x" * 1100}, lookalike, {"ph": "i", "args": {"list": [{}, {"ph": 1}]}}, lookalike]
    text = json.dumps({"traceEvents": expected}).encode()
    for size in range(1, len(text)):
        events, reader = read(text, block_bytes=50 if size < 1100 else 1, piece_bytes=size)
        assert events == expected and not reader.mended, size


@pytest.mark.parametrize("seed", range(4))
def test_a_cut_trace_gives_exactly_its_whole_events(seed):
    rng = random.Random(seed)
    _, expected, _ = random_trace(rng)
    text, ends = b'{"schemaVersion": 1, "traceEvents": [', []
    start = len(text)
    for event in expected:
        text += b", " * bool(ends) + json.dumps(event, ensure_ascii=False).encode()
        ends.append(len(text))
    text += b'], "traceName": "a", "baseTimeNanoseconds": 17}'
    for cut in range(start, len(text)):
        events, reader = read(text[:cut] + b"\0" * rng.choice([0, 0, 40]), 64, rng.choice([100, 1 << 20]))
        assert events == expected[: sum(end <= cut for end in ends)], cut
        assert reader.cut_off and not reader.mended, cut


def damaged(rng, text):
    for _ in range(rng.randrange(1, 4)):
        at = rng.randrange(len(text))
        new = rng.choice([b"", rng.randbytes(1), rng.choice(TRAPS).encode(), text[at - 20 : at]])
        text = text[:at] + new + text[at + rng.choice([0, 1, 1, 9]) :]
    return text


@pytest.mark.parametrize("seed", range(8))
def test_damage_gives_valid_json_or_a_refusal_and_is_never_silent(seed):
    rng = random.Random(seed)
    outcomes = set()
    for _ in range(300):
        text = damaged(rng, random_trace(rng)[0])
        try:
            events, reader = read(text, 64, rng.choice([50, 300, 1 << 20]))
        except Unreadable as error:
            assert "\n" not in str(error)
            outcomes.add("refused")
            continue
        if reader.mended or reader.cut_off:
            outcomes.add("repaired")
            continue
        document = json.loads(text)
        assert events == (document if isinstance(document, list) else document["traceEvents"])
        outcomes.add("valid")
    assert outcomes == {"refused", "repaired", "valid"}


def inflate(data):
    blocks = stream.TextBlocks(io.BytesIO(data))
    return b"".join(blocks), blocks.cut_off


@pytest.mark.parametrize("block_bytes", [16, 64, 1 << 20])
def test_gzip_gives_its_text_at_any_block_size(monkeypatch, block_bytes):
    monkeypatch.setattr(stream, "BLOCK_BYTES", block_bytes)
    rng = random.Random(block_bytes)
    for _ in range(40):
        parts = [random_trace(rng)[0] + b" " * rng.randrange(3000) for _ in range(rng.randrange(1, 4))]
        data = b"".join(gzip.compress(part, rng.randrange(10)) for part in parts) + b"\0" * rng.choice([0, 100])
        assert inflate(data) == (b"".join(parts), False)


def test_gzip_whose_last_bytes_hold_several_blocks_is_whole(monkeypatch):
    monkeypatch.setattr(stream, "BLOCK_BYTES", 16)
    for size in range(1, 600):
        assert inflate(gzip.compress(b" " * size)) == (b" " * size, False)


def test_gzip_cut_anywhere_gives_the_start_of_its_text():
    text = random_trace(random.Random(0))[0]
    data = gzip.compress(text)
    for cut in range(2, len(data)):
        start, is_cut = inflate(data[:cut])
        assert is_cut and text.startswith(start)
    assert start == text


def test_a_flipped_bit_in_gzip_never_passes_for_a_whole_file():
    text = random_trace(random.Random(0))[0]
    data = gzip.compress(text)
    for at in range(10, len(data)):
        try:
            found, is_cut = inflate(data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :])
        except Unreadable as error:
            assert "gzip data is damaged" in str(error)
        else:
            assert is_cut or found == text
