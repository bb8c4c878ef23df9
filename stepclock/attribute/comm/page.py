"""The page's section on communication."""

from stepclock.attribute.comm.api import comm
from stepclock.attribute.comm.terminal import verdict
from stepclock.attribute.page_run import MOST_ROWS, PageRun, cut_note
from stepclock.base.results import Result, Row
from stepclock.render.html import charts
from stepclock.render.html.blocks import Column, Figure, Section, Table
from stepclock.render.palette import COLOURS
from stepclock.render.text import figure, ms, size

_MOST_BARS = 10


def add_comm(section: Section, run: PageRun) -> None:
    result = comm.result(run.analysis)
    section.summary, section.notes = verdict(result), run.own_warnings(result)
    if not result.rows:
        return
    section.blocks = [_exposure(result.by_collective, run.unit)]
    rows = result.by_size.rows[:MOST_ROWS]  # an all-to-all may have another size at every call
    if rated := [row for row in rows if row["busbw_gb_s"] and row["bytes"]]:
        section.blocks.append(_bandwidth(rated, result.by_size.sql))
    section.blocks.append(
        Table(
            id="comm-table",
            title="By collective and size",
            caption="Means for a rank and step. Waiting is for the last rank to arrive."
            + cut_note(len(result.by_size.rows)),
            sql=result.by_size.sql,
            columns=[
                Column("collective", "collective"),
                Column("parallelism", "parallelism"),
                Column("group_size", "ranks", "count"),
                Column("bytes", "size", "bytes"),
                Column("calls", "calls", "count"),
                Column("total_ns", "ms", "ms"),
                Column("exposed_ns", "exposed ms", "ms"),
                Column("wait_ns", "waiting ms", "ms"),
                Column("busbw_gb_s", "bus GB/s", "number"),
            ],
            rows=rows,
        )
    )


def _name(row: Row) -> str:
    ranks = f"×{row['group_size']}" if row["group_size"] else None
    return " ".join(filter(None, [row["collective"], row["parallelism"], ranks]))


def _exposure(collectives: Result, unit: str) -> Figure:
    shown = collectives.rows[:_MOST_BARS]
    parts = [
        ("exposed", {"color": COLOURS["comm"]}, [row["exposed_ns"] for row in shown]),
        ("hidden", charts.hatched("comm"), [row["hidden_ns"] for row in shown]),
    ]
    bars = charts.stacked(list(map(_name, shown)), parts, unit)
    bars["layout"]["showlegend"] = True
    return Figure(
        id="comm-exposure",
        title="Exposed and hidden",
        caption="Hidden time runs under compute, or under other communication.",
        sql=collectives.sql,
        is_half=True,
        height=charts.bar_height(len(shown) + 2),
        **bars,
    )


def _bandwidth(rows: list[Row], sql: str) -> Figure:
    def point(row: Row) -> tuple[float, float, str]:
        speed = f"{size(row['bytes'])} at {figure(row['busbw_gb_s'])} GB/s"
        return row["bytes"], row["busbw_gb_s"], charts.hover(_name(row), speed, f"{ms(row['exposed_ns'])} ms exposed")

    kinds = charts.grouped(rows, "collective", "parallelism", "group_size").values()
    return Figure(
        id="comm-bandwidth",
        title="Bandwidth against message size",
        caption="Waiting for the last rank is left out, where ranks could be matched.",
        sql=sql,
        is_half=True,
        height=300,
        data=charts.series({_name(members[0]): list(map(point, members)) for members in kinds}, "markers"),
        layout={
            "xaxis": charts.bytes_axis("message size", [row["bytes"] for row in rows]),
            "yaxis": charts.axis("bus GB/s", rangemode="tozero"),
            "showlegend": True,
        },
    )
