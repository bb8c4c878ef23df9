"""The page's table of kernels."""

from stepclock.attribute.kernels.api import kernels
from stepclock.attribute.page_run import MOST_LETTERS, MOST_ROWS, PageRun, cut_note
from stepclock.render.html.blocks import Column, Section, Table
from stepclock.render.text import ms, plural, unclassified


def add_kernels(section: Section, run: PageRun) -> None:
    result = kernels.result(run.analysis)
    calls, total_ns = (sum(row[column] for row in result.rows) for column in ("calls", "total_ns"))
    section.summary = (
        f"{plural(calls, 'call')} take {ms(total_ns)} ms, summed over steps and ranks. "
        + unclassified(run.analysis.catch_all_share, result.clock)
    ).strip()
    section.blocks = [
        Table(
            id="kernel-table",
            title="Work by name",
            caption="Overlapping work counts in full. Click a name to see all of it." + cut_note(len(result.rows)),
            sql=result.sql,
            columns=[
                Column("name", "name", "name"),
                Column("bucket", "bucket", "bucket"),
                Column("category", "category"),
                Column("rule", "rule"),
                Column("calls", "calls", "count"),
                Column("mean_ns", "mean µs", "us"),
                Column("total_ns", "total ms", "ms"),
                Column("share", "share", "share"),
            ],
            rows=[row | {"name": row["name"][:MOST_LETTERS]} for row in result.rows[:MOST_ROWS]],
        )
    ]
