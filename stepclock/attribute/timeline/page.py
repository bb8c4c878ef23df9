"""The timeline of one step. Its script, timeline.js, does the drawing."""

from stepclock.attribute.decompose.api import split
from stepclock.attribute.idle.page import idle_of
from stepclock.attribute.page_run import PageRun
from stepclock.attribute.timeline.windows import spans_sql, windows_to_show
from stepclock.base.results import Row
from stepclock.render.html.blocks import Section, Spec, Timeline
from stepclock.render.names import device_labels
from stepclock.render.text import ms


def add_timeline(section: Section, run: PageRun) -> None:
    slow = run.analysis.session.column("SELECT rank FROM _own_times WHERE is_straggler ORDER BY excess_ns DESC")
    odd = [row["rank"] for row in run.result(split).outliers]
    result = windows_to_show(run.analysis, list(dict.fromkeys(slow + odd)), idle_of(run).gaps.rows)
    if not result.chosen:
        section.summary = "No work in the report lasts long enough to draw."
        return
    section.summary = "The wall clock gives each instant to one bucket. Below it is all the work that ran."
    if len(result.chosen) < result.known:
        kept = f"{len(result.chosen):,} of {result.known:,} timelines"
        section.notes = [f"To stay small, this file holds {kept}. --ranks and --steps choose others."]
    owners = device_labels([_device(row) for row in result.chosen])
    has_cycles = any(row["cycle"] > 1 for row in result.chosen)
    ordered = sorted(result.chosen, key=lambda row: (_device(row), row["start_ns"] + row["base_ns"]))
    windows = [_window(row, f"rank {owners[_device(row)]}", has_cycles) for row in ordered]
    section.blocks = [
        Timeline(
            id="step-timeline",
            title="One step, by stream" if result.chosen[0]["step"] is not None else "All work, by stream",
            caption="Zoom with the buttons or by dragging a mouse. Hover or tap for a kernel's name or a gap's cause.",
            sql=next(window["sql"] for window in windows if window["is_first"]),
            drawing={"windows": windows, "labels": result.labels},
        )
    ]


def _device(row: Row) -> tuple[int, int]:
    return row["rank"], row["device"]


def _window(row: Row, owner: str, has_cycles: bool) -> Spec:
    length = row["end_ns"] - row["start_ns"]
    name = "whole window" if row["step"] is None else f"step {row['step']}" + f" {row['kind']}" * bool(row["kind"])
    titles = {None: "wall clock", -1: "other streams"}
    track = "thread" if row["device"] < 0 else "stream"
    return {
        "key": [row["rank"], row["device"], row["cycle"], row["step"]],
        "owner": owner,
        "title": f"cycle {row['cycle']}, " * has_cycles + f"{name}: {ms(row['whole_ns'])} ms",
        "is_first": row["place"] == 0,
        "start_ns": str(row["base_ns"] + row["start_ns"]),  # text, as in `moment`
        "length_ns": length,
        "note": f"Only the first {ms(length)} ms fit in this file." * (length < row["whole_ns"]),
        "sql": spans_sql([row]),
        "lanes": [
            {"title": titles.get(lane["stream"], f"{track} {lane['stream']}")}
            | {key: lane[key] for key in ("pauses", "lengths", "labels")}
            for lane in row["lanes"]
        ],
    }
