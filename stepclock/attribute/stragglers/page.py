"""The page's section on the ranks that make the others wait."""

from stepclock.attribute.page_run import PageRun
from stepclock.attribute.stragglers.api import Stragglers, stragglers
from stepclock.attribute.stragglers.terminal import verdict
from stepclock.render.html import charts
from stepclock.render.html.blocks import Column, Figure, Section, Spec, Table


def add_stragglers(section: Section, run: PageRun) -> None:
    result = stragglers.result(run.analysis)
    section.notes = run.own_warnings(result)
    if result.ranks < 2:
        return  # its warning says why
    section.summary = verdict(result)
    own_time = _by_rank(result, "own_ns", run.unit)
    section.blocks = [
        Figure(id="own-time", title="Own time", caption="What it does not spend waiting in comm.", **own_time)
    ]
    if any(row["caused_wait_ns"] for row in result.rows):
        caption = "Where a rank came last to a call: how long after the one before, less its own waiting."
        waits = _by_rank(result, "mean_caused_wait_ns", run.unit)
        section.blocks.append(Figure(id="caused-wait", title="Wait caused", caption=caption, **waits))
    columns = [
        Column("rank", "rank", "count"),
        Column("own_ns", "own ms", "ms"),
        Column("excess_ns", "over the others", "change"),
        Column("mean_caused_wait_ns", "wait caused", "ms"),
        Column("last_arrivals", "came last", "count"),
        Column("cause", "cause"),
        Column("evidence", "evidence", "name"),
    ]
    section.blocks.append(
        Table(id="straggler-table", title="Ranks, worst first", sql=result.sql, columns=columns, rows=result.rows)
    )


def _by_rank(result: Stragglers, column: str, unit: str) -> Spec:
    rows = sorted(result.rows, key=lambda row: row["rank"])
    parts = [
        (
            title,
            {"color": charts.faded(charts.NEUTRAL, opacity)},
            [row[column] * (row["straggler"] == is_slow) for row in rows],
        )
        for title, is_slow, opacity in (("straggler", True, 1), ("no straggler", False, 0.45))
    ]
    bars = charts.stacked([row["rank"] for row in rows], parts, unit, "rank", upright=True)
    return bars | {"sql": result.sql, "is_half": True, "height": 260}
