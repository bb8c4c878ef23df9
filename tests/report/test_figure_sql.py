"""The SQL under each figure is one statement on public views, and gives all that the figure shows."""

import re
import shlex

import duckdb
import pytest
from tracekit import ATTENTION, GEMM, Trace

import stepclock
from stepclock.queries import catalog
from stepclock.render.html.blocks import Table


def bars(figure, along="x"):
    """The length of each bar, in ns."""
    return pytest.approx([1e6 * sum(parts) for parts in zip(*(trace[along] for trace in figure.data), strict=True)])


def column(rows, key):
    return [row[key] for row in rows]


@pytest.mark.parametrize("options", [{}, {"ranks": "0,2:3", "steps": "2:"}, {"window": "gpu"}], ids=str)
@pytest.mark.slow_variants
def test_sql_gives_the_figures(page_of, straggler, options):
    page, blocks = page_of(straggler, **options)
    queries = {"split": page.split_sql} | {name: block.sql for name, block in blocks.items()}
    flags = [word for name, value in options.items() for word in (f"--{name}", value)]
    assert shlex.split(page.sql_command) == ["stepclock", "sql", "SOURCE", *flags, "-f", "FILE.sql"]
    with stepclock.load(straggler, **options) as run:
        got = {name: stepclock.sql.result(run, sql).rows for name, sql in queries.items()}

    private = {name for name, definition in catalog.definitions().items() if not definition.is_public}
    assert not private & set(re.findall(r"\w+", " ".join(queries.values())))
    assert {len(duckdb.extract_statements(sql)) for sql in queries.values()} == {1}
    means = {row["part"]: row["mean_ns"] for row in got["split"]}
    assert [part.time_ns for part in page.split] == pytest.approx([means[part.bucket] for part in page.split])

    got["op-table"] = [row | {"op": row["op"] or "(no op)"} for row in got["op-table"] if row["op"] != "idle"]
    got["roofline-table"].sort(key=lambda row: -row["time_ns"])
    tables = {name: block for name, block in blocks.items() if isinstance(block, Table)}
    assert {"op-table", "kernel-table", "gap-table", "comm-table", "straggler-table", "roofline-table"} == set(tables)
    for name, table in tables.items():
        for key in {shown.key for shown in table.columns} - {"shape"}:  # which the page marks as causal
            assert column(table.rows, key) == pytest.approx(column(got[name], key)), (name, key)

    assert column(got["categories"], "wall_ns")[:9] == pytest.approx(bars(blocks["categories"]).expected[:9])
    assert sorted(column(got["phases"], "wall_ns")) == pytest.approx(sorted(bars(blocks["phases"]).expected))
    assert column(got["idle-causes"], "mean_ns") == bars(blocks["idle-causes"])
    assert column(got["comm-exposure"], "total_ns") == bars(blocks["comm-exposure"])
    by_rank = sorted(got["own-time"], key=lambda row: row["rank"])
    assert column(by_rank, "own_ns") == bars(blocks["own-time"], "y")
    assert column(by_rank, "mean_caused_wait_ns") == bars(blocks["caused-wait"], "y")
    first = next(window for window in blocks["step-timeline"].drawing["windows"] if window["is_first"])
    drawn = sorted(length for lane in first["lanes"] for length in lane["lengths"])
    assert sorted(row["to_ns"] - row["from_ns"] for row in got["step-timeline"]) == drawn
    if "window" not in options:
        cells = [1e6 * ms for line in blocks["heat-map"].data[0]["z"] for ms in line]
        assert column(got["heat-map"], "wall_ns") == pytest.approx(cells)
        assert column(got["rank-split"], "wall_ns") == bars(blocks["rank-split"])


def test_ranks_with_different_steps_weigh_the_same(page_of, report, tmp_path):
    Trace(0, 3).annotation("it's", 0, 100).kernel(GEMM, 10, 100, launch=1).write(tmp_path / "0.json")
    two = Trace(1, 3).annotation("it's", 0, 50).annotation("it's", 50, 100)
    two.kernel(GEMM, 10, 30, launch=1).kernel(GEMM, 60, 100, launch=51).write(tmp_path / "1.json")
    Trace(2, 3).kernel(ATTENTION, 0, 30).write(tmp_path / "2.json")
    page, _ = page_of(tmp_path, sections=[], step_marker="it's")

    (tmp_path / "FILE.sql").write_text(page.split_sql)
    names = {"SOURCE": tmp_path, "FILE.sql": tmp_path / "FILE.sql"}
    rows = report(*(names.get(word, word) for word in shlex.split(page.sql_command)[1:]))["rows"]
    expected_us = {"compute": (90 + 30) / 2, "idle": (10 + 20) / 2}  # rank 2, with its attention, has no steps
    assert {row["part"]: row["mean_ns"] / 1e3 for row in rows if row["part"] in expected_us} == pytest.approx(
        expected_us
    )
    assert {part.bucket: part.time_ns / 1e3 for part in page.split if part.time_ns} == pytest.approx(expected_us)
