"""Both scanners against DuckDB parsing every event: the same tables, the same faults, and no stray access to memory."""

import json
import random
import re
import shutil
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import pytest
from loading.kit import EXAMPLE

from stepclock.base.resources import Resources
from stepclock.ingest.batches import in_batches
from stepclock.ingest.discover import discover
from stepclock.ingest.formats import kineto
from stepclock.ingest.formats.kineto import chunks, library, writer
from stepclock.ingest.formats.kineto.array_scanner import ArrayScanner
from stepclock.ingest.formats.kineto.scanner import CompiledScanner
from stepclock.ingest.tasks import Task, staged_in
from stepclock.store.engine import connect
from stepclock.store.staged import StagedTables

needs_scanner = pytest.mark.skipif(not kineto.has_scanner(), reason="the scanner is not built")
each_scanner = pytest.mark.parametrize("scanner", [pytest.param(CompiledScanner, marks=needs_scanner), ArrayScanner])

INTEGERS = ["0", "7", "-1", "-19360192", "123456789012345678"]
ODD_NUMBERS = [
    *("-0", "0.0", "0.5", "7.0", "1e3", "2.5E-1", "9223372036854775807", "18446744073709551616", "-3.25"),
    *("1.0005", "1.0015", "2.00049999", "5.174999999", "0.30000000000000004", "8999999999999999.999"),
    *("9000000000000000", "999999999.999", "1000000000.001"),
    *('"12"', '"0x0"', '"stream 7"', "null", "true", "[0]", '{"Ev Idx": 0}'),
]  # fmt: skip
TEXTS = [
    *('"aten::mm"', '"nccl:all_reduce"', '"record_param_comms"', '"[memory]"', '"cudaGraphLaunch"', '""', "null"),
    *('"é漢🙂"', r'"\u00e9\/\n"', r'"\ud83d\ude42"', r'"\u0001 \"Ev Idx\":0,"', '"}, {"', '"' + "long " * 30 + '"'),
]  # fmt: skip
CATEGORIES = ["cpu_op", "kernel", "cuda_runtime", "gpu_memcpy", "python_function", "fwdbwd", "ac2g", "cuda_sync"]
COUNTERS = [
    *("External id", "external id", "Python parent id", "Ev Idx", "Profiler Event Index", "correlation"),
    *("Sequence number", "Python id", "Record function id"),
]  # fmt: skip
OTHER_ARGS = [
    *('"Input Dims": [[2, 3], []]', '"Input type": ["float", "Scalar"]', '"grid": [4,1,1]', '"bytes": 64'),
    *('"stream": 20', '"Fwd thread id": 1', '"Collective name": "allreduce"', '"Addr": 5', '"occupancy": 0.500'),
    *('"inner": {"correlation": 0, "Ev Idx": 0}', r'"a\"Ev Idx": 0', r'"Ev\u0020Idx": 0'),
    *('"device": 1', '"deep": ' + "[" * 40 + "]" * 40),
]  # fmt: skip
DAMAGE = [*b'"\\,:{}[]0-.eE \t\n\0\x1f\x7f\x80\xc0\xc3\xe0\xed\xf4\xff']


def random_event(rng):
    def number(plain):
        return rng.choice(ODD_NUMBERS) if rng.random() < 0.1 else plain

    args = [f'"{key}": {number(rng.choice(INTEGERS))}' for key in rng.choices(COUNTERS, k=rng.randrange(4))]
    args += rng.sample(OTHER_ARGS, rng.randrange(3))
    members = [
        f'"ph": "{rng.choice("XXXXXXsfi")}"',
        f'"cat":"{rng.choice(CATEGORIES)}"',
        f'"name" : {rng.choice(TEXTS)}',
        f'"pid": {number(3)}',
        f'"tid": {number(rng.choice(INTEGERS))}',
        f'"ts": {number(7359572901709 + rng.randrange(10**6) / 1000)}',
        f'"dur": {number(rng.randrange(10**6) / 1000)}',
        f'"args": {number("{" + ",".join(args) + "}")}',
    ]
    if rng.random() < 0.3:
        members.append(rng.choice([f'"id": {number(9)}', '"id": 4', r'"t\u0073": 5', '"TS": 6', *members]))
    return "{" + rng.choice([",", ",\n\t", " , "]).join(rng.sample(members, len(members) - rng.randrange(2))) + "}"


def random_events(rng, count):
    """Half of them repeat the one before, often with another number: the scanner then expects their template."""
    events = [random_event(rng)]
    while len(events) < count:
        if rng.random() < 0.5:
            events.append(random_event(rng))
        elif rng.random() < 0.5 or not (numbers := list(re.finditer(r'(?<=": )[\d.]+(?=[\s,}])', events[-1]))):
            events.append(events[-1])
        else:
            start, end = rng.choice(numbers).span()
            events.append(events[-1][:start] + rng.choice(INTEGERS + ODD_NUMBERS) + events[-1][end:])
    return ",\r\n".join(events).encode()


def damaged(rng, text):
    at = rng.randrange(len(text))
    return text[:at] + bytes(rng.choices(DAMAGE, k=rng.randrange(3))) + text[at + rng.randrange(2) :]


class NoScanner(ArrayScanner):
    """Each event is checked by pieces.py, and is its own template."""

    def scan(self, trace_id, text, first_event):
        return 0, 0


def read(source, scratch, scanner):
    """Each file's fault or records, and all their events."""
    resources = Resources.choose(jobs=2)
    (batch,) = in_batches(discover([source]).candidates, 1)
    with mock.patch.object(writer, "best_scanner", lambda: scanner):
        outcomes = Task(resources, salvage=True).stage(batch, scratch, {}, with_caches=False).outcomes
    with connect(resources, scratch) as connection:
        events = StagedTables(staged_in(outcomes)).scan("_detailed_events")
        rows = connection.execute(f"FROM {events} ORDER BY trace_id, event_id").fetchall()
    return [[trace.file for trace in found] if isinstance(found, list) else found for found in outcomes], rows


def assert_both_paths_agree(source, scratch, scanner):
    scanned, parsed = (read(source, scratch, choice) for choice in (scanner, NoScanner))
    assert scanned[0] == parsed[0]
    for ours, theirs in zip(scanned[1], parsed[1], strict=True):
        assert ours == theirs
    return scanned


@each_scanner
def test_events_that_repeat_share_a_template(scanner):
    made = []
    events = b'{"ts": 1.5, "args": {"Ev Idx": 7}}, {"ts": 7359574295526.226, "args": {"Ev Idx": 80}}, {"ts": 1e3}'
    taking = scanner(made.append, chunks.RowPool(20_000))
    assert taking.scan(99, events + b', {"ts": 4', 0) == (len(events), 3)
    taking.flush()
    (chunk,) = made
    assert chunk.templates == b'[{"ts": 0, "args": {"Ev Idx": 0}},{"ts": 1e3}]'
    rows = {name: values.tolist() for name, values in zip(chunks.COLUMNS, chunk.rows, strict=True) if values.any()}
    assert rows == {
        "ts_ns": [1500, 7359574295526226, 0], "b": [7, 80, 0], "template": [0, 0, 1], "trace_id": [99] * 3,
        "event_id": [0, 1, 2],
    }  # fmt: skip


@each_scanner
def test_only_the_unread_columns_are_left_unwritten(scanner):
    made = []
    event = b'{"ts": 2, "args": {"External id": 3, "Ev Idx": 4, "correlation": 5, "Record function id": 6}},'
    taking = scanner(made.append, chunks.RowPool(20_000, unread=("a", "d")))
    taking.scan(0, 3 * event + b"{", 0)
    taking.flush()
    rows = dict(zip(chunks.COLUMNS, made[0].rows.tolist(), strict=True))
    assert [rows[name] for name in ("ts_ns", "a", "b", "c", "d")] == [[value] * 3 for value in (2000, 0, 4, 5, 0)]


@each_scanner
def test_numbers_of_every_length_are_lifted_from_text_without_spaces(scanner):
    made, numbers = [], [int("918273645091827"[:size]) for size in range(1, 16)]
    events = b"".join(b'{"id":%d,"ts":%d.05,"tid":%d},' % (number, number, number) for number in numbers)
    taking = scanner(made.append, chunks.RowPool(20_000))
    taking.scan(0, events + b"{", 0)
    taking.flush()
    rows = dict(zip(chunks.COLUMNS, made[0].rows.tolist(), strict=True))
    assert (rows["c"], rows["tid"], rows["ts_ns"]) == (numbers, numbers, [1000 * number + 50 for number in numbers])


@each_scanner
def test_a_real_trace_gives_the_same_tables(tmp_path, scanner):
    _, rows = assert_both_paths_agree(EXAMPLE / "rank1.pt.trace.json.gz", tmp_path, scanner)
    assert len(rows) > 5000


@each_scanner
@pytest.mark.parametrize(
    ("seed", "chunk_events", "chunk_bytes"), [(0, 400_000, 8 << 20), (1, 1500, 8 << 20), (2, 9000, 1 << 18)]
)
def test_odd_events_give_the_same_tables(tmp_path, monkeypatch, scanner, seed, chunk_events, chunk_bytes):
    monkeypatch.setattr(chunks, "CHUNK_EVENTS", chunk_events)
    monkeypatch.setattr(chunks, "CHUNK_TEXT_BYTES", chunk_bytes)
    rng = random.Random(seed)
    large = b'{"name": "%b"}' % (b"x" * (1 << 18))
    events = b",".join([random_events(rng, 2000), b"5", large, b'{"name": "a "b" c"}', random_events(rng, 2000)])
    (path := tmp_path / "trace.json").write_bytes(b'{"schemaVersion": 1, "traceEvents": [%b]}' % events)
    ((file,),), rows = assert_both_paths_agree(path, tmp_path, scanner)
    assert file.events == 4003 and len(rows) > 3500 and file.warnings[0].code == "repaired_json"


@each_scanner
def test_damaged_files_give_the_same_tables_and_faults(tmp_path, scanner):
    rng = random.Random(0)
    (folder := tmp_path / "job").mkdir()
    for number in range(12):
        text = b'{"schemaVersion": 1, "traceEvents": [%b]}' % damaged(rng, random_events(rng, 5))
        (folder / f"rank{number}.json").write_bytes(text[: len(text) - rng.choice([0, 0, 0, 50])])
    outcomes, _ = assert_both_paths_agree(folder, tmp_path, scanner)
    assert {isinstance(outcome, list) for outcome in outcomes} == {True, False}


def is_valid(text):
    try:
        return isinstance(json.loads(text.decode()), dict)
    except ValueError:
        return False


@needs_scanner
def test_it_takes_exactly_the_valid_events():
    rng, verdicts = random.Random(0), set()
    taking = CompiledScanner(lambda _: None, chunks.RowPool(20_000))
    for _ in range(10_000):
        text = damaged(rng, random_events(rng, 1))
        size, count = taking.scan(0, text + b"]", 0)
        assert not count or is_valid(b'{"events": [%b]}' % text[:size]), text
        if b"\\ud" not in text and b"[" * 16 not in text:  # which it leaves to Python
            assert (count == 1 and not text[size:].strip(b" \t\r\n")) == is_valid(text), text
            verdicts.add(is_valid(text))
    assert verdicts == {True, False}


def test_without_c_it_takes_only_valid_events_and_the_same_with_a_helper():
    rng, counts = random.Random(0), set()
    with ThreadPoolExecutor(1) as helper:
        alone, helped = (ArrayScanner(lambda _: None, chunks.RowPool(20_000), own) for own in (None, helper))
        for _ in range(2000):
            text = damaged(rng, random_events(rng, 3))
            size, count = alone.scan(0, text + b",\r\n{", 0)
            assert len(json.loads((b"[%b]" % text[:size]).decode())) == count, text
            assert helped.scan(0, text + b",\r\n{", 0) == (size, count), text
            counts.add(count)
    assert counts == {0, 1, 2, 3}


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_no_input_upsets_the_sanitizers(tmp_path):
    flags = ["-O1", "-g", "-std=c11", "-Wall", "-Werror", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    source = Path(__file__).with_name("fuzz_scanner.c")
    subprocess.run(["cc", *flags, "-DFROM_STDIN", source, "-o", tmp_path / "fuzz"], check=True)
    rng = random.Random(0)
    texts = [damaged(rng, random_events(rng, 5)) + b"]" for _ in range(3000)]
    texts += [text[:cut] for text in texts[:12] for cut in range(len(text))]
    inputs = b"".join(struct.pack("I", len(text)) + text for text in texts)
    ran = subprocess.run([tmp_path / "fuzz"], input=inputs, capture_output=True, env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert (ran.returncode, ran.stderr.decode()) == (0, "")
    assert int(ran.stdout) > 3000


def test_a_build_of_another_version_is_left_unused(monkeypatch):
    monkeypatch.setattr(library, "_INTERFACE", "scanner_interface_0")
    assert library.library() is None


def test_the_version_says_whether_it_is_built(cli):
    assert ("with the scanner" if kineto.has_scanner() else "without the scanner") in cli("--version").stdout
