"""The page's section on how near the work comes to the roof."""

from stepclock.attribute.page_run import MOST_ROWS, PageRun
from stepclock.attribute.roofline.api import roofline
from stepclock.attribute.roofline.roofs import PRODUCTS
from stepclock.attribute.roofline.terminal import caveats_in_words, rates_in_words, verdict
from stepclock.base.results import Row
from stepclock.render.html import charts
from stepclock.render.html.blocks import Column, Figure, Section, Spec, Table
from stepclock.render.html.charts import grouped
from stepclock.render.palette import COLOURS
from stepclock.render.text import figure, ms, percent

_MOST_POINTS = 400
_LEAST_DRAWN = 0.02  # of the longest shape's time: a trifle far from the rest would squeeze them into a corner
_FAMILIES = {
    "gemm": ("GEMM", "compute", "circle"),
    "attention": ("attention", "attention", "diamond"),
    "conv": ("convolution", "compute", "triangle-up"),
}


def add_roofline(section: Section, run: PageRun) -> None:
    result = roofline.result(run.analysis, peak_tflops=run.peak_tflops, **run.roofs)
    section.notes = run.own_warnings(result)
    if not result.rows:
        return  # its warning says why
    section.summary = f"{verdict(result)} {rates_in_words(result)}".strip()
    rows = [
        row
        | {
            "shape": "~" * row["is_estimate"] + row["shape"] + " causal" * bool(row["causal"]),
        }
        for row in sorted(result.means.rows, key=lambda row: -row["time_ns"])[:MOST_ROWS]
        if row["time_ns"] and row["bytes"]
    ]
    if not rows:
        return
    columns = [
        Column("op", "op", "name"),
        Column("shape", "shape"),
        Column("dtype", "dtype"),
        Column("calls", "calls", "count"),
    ]
    columns += [Column("time_ns", "ms", "ms"), Column("tflops", "TFLOP/s", "number"), Column("gb_s", "GB/s", "number")]
    columns += [Column("bound_by", "bound by"), Column("good_ns", "ms if good", "ms")]
    columns += [Column("efficiency", "of the roof", "percent"), Column("saving_ns", "it saves", "ms")]
    sql = result.means.sql
    caption = "Means for a rank and step. The roof is the vendor's peak, which no kernel reaches."
    caption = " ".join([caption, *caveats_in_words(rows)])
    section.blocks = [
        Table(id="roofline-table", title="By shape", caption=caption, sql=sql, columns=columns, rows=rows, first_rows=8)
    ]
    if computing := [row for row in rows if row["flop"]]:  # a copy has no place on logarithmic axes
        section.blocks.insert(0, _roofline(computing, sql))


def _roofline(shapes: list[Row], sql: str) -> Figure:
    longest = shapes[0]["time_ns"]
    rows = [row for row in shapes[:_MOST_POINTS] if row["time_ns"] >= _LEAST_DRAWN * longest]
    roofs = grouped((row for row in rows if row["bound"] and row["peak_tflops"]), "peak_tflops", "peak_gb_s")
    if any(row["kind"] in PRODUCTS for row in rows):  # the rest lie under the slope that all roofs share
        roofs = {roof: members for roof, members in roofs.items() if any(row["kind"] in PRODUCTS for row in members)}
    ridges = {roof: 1e3 * roof[0] / roof[1] for roof in roofs}
    intensities = [*(row["intensity"] for row in rows), *ridges.values()]
    left, right = min(intensities) / 2, max(intensities) * 2
    lines = [
        charts.guide(
            f"{_precision(members[0])} roof: {tflops:,.0f} TFLOP/s, {gb_s:,.0f} GB/s",
            [left, ridges[tflops, gb_s], right],
            [left * gb_s / 1e3, tflops, tflops],
        )
        for (tflops, gb_s), members in roofs.items()
    ]
    speeds = [*(row["tflops"] for row in rows), *(speed for line in lines for speed in line["y"])]
    families = [[row for row in rows if _family(row) == family] for family in dict.fromkeys(map(_family, rows))]
    return Figure(
        id="roofline-plot",
        title="Speed against arithmetic intensity",
        caption="A point is an op and shape, and its area the time that it takes. Copies, which compute nothing, and "
        "the briefest work are only in the table.",
        sql=sql,
        height=380,
        data=[*(_points(members, longest) for members in families), *lines],
        layout={
            "xaxis": charts.log_axis("FLOP a byte of memory traffic", [left, right]),
            "yaxis": charts.log_axis("TFLOP/s", speeds),
            "showlegend": True,
            "legend": {"itemsizing": "constant"},
        },
    )


def _precision(row: Row) -> str:
    return str(row["dtype"]) if row["kind"] in PRODUCTS else "fp32"


def _family(row: Row) -> tuple[str, str, str]:
    """Its name in the legend, the bucket whose colour it has, and its symbol."""
    return _FAMILIES.get(row["kind"], ("other work", "compute", "square-open"))


def _points(rows: list[Row], longest_ns: float) -> Spec:
    def note(row: Row) -> str:
        roofed = f", {percent(row['efficiency'])} of the roof" if row["efficiency"] is not None else ""
        speed = f"{figure(row['tflops'])} TFLOP/s, {figure(row['gb_s'])} GB/s{roofed}"
        return charts.hover(row["op"], f"{row['shape']}, {row['dtype']}", speed, f"{ms(row['time_ns'])} ms")

    name, bucket, symbol = _family(rows[0])
    return {
        "type": "scatter",
        "mode": "markers",
        "name": name,
        "x": [row["intensity"] for row in rows],
        "y": [row["tflops"] for row in rows],
        "hoverinfo": "text",
        "hovertext": list(map(note, rows)),
        "marker": {
            "color": COLOURS[bucket],
            "symbol": symbol,
            "size": [max(30 * (row["time_ns"] / longest_ns) ** 0.5, 6) for row in rows],
            "opacity": 0.75,
            "line": {"width": 2 if symbol.endswith("open") else 0},
        },
    }
