"""A shortcut changes how long a report takes, and nothing else."""

from tracekit import GEMM, Trace

import stepclock
from stepclock.queries import catalog
from stepclock.store import session

SHORTENED = [name for name in catalog.definitions() if catalog.shortcut_of(name)]


def contents(path):
    with stepclock.load(path) as run:
        run.session.define(*SHORTENED)
        cursor = run.session.connection.execute
        return {name: (cursor(f"FROM {name}").fetchall(), cursor(f"DESCRIBE {name}").fetchall()) for name in SHORTENED}


def test_each_names_a_definition_and_uses_only_what_that_needs():
    shortcuts = [definition for name, definition in catalog.definitions().items() if name.startswith("_without_")]
    assert len(shortcuts) == len(SHORTENED) > 10
    for name in SHORTENED:
        assert set(catalog.shortcut_of(name).needs) <= set(catalog.closure(name)[:-1]), name


def test_a_plain_trace_takes_them_all_and_gets_the_same_rows_and_columns(tmp_path, monkeypatch):
    path = Trace().step(1, 10, 100).op("aten::mm", 15, 25).kernel(GEMM, 30, 90, launch=20).write(tmp_path)
    bodies, empty_body = [], session.empty_body
    monkeypatch.setattr(session, "empty_body", lambda *given: bodies.append(empty_body(*given)) or bodies[-1])
    quick = contents(path)
    assert len(bodies) == len(SHORTENED) and all(bodies)

    monkeypatch.setattr(session, "empty_body", lambda *_: None)
    assert contents(path) == quick
