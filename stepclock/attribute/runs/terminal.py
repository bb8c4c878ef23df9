"""Runs, for the terminal."""

from rich.console import Console

from stepclock.base.results import Result, Row
from stepclock.render.palette import BUCKETS
from stepclock.render.terminal import table
from stepclock.render.text import MISSING, ms, percent


def draw_runs(out: Console, result: Result) -> None:
    cells = (
        [
            run["run"],
            f"{run['ranks']:,}" + (f" of {run['world_size']:,}" if (run["world_size"] or 0) > run["ranks"] else ""),
            f"{run['traces']:,}",
            f"{run['events']:,}",
            run["gpu"] or MISSING,
            f"{run['loaded_at']:%Y-%m-%d %H:%M}",
        ]
        for run in result.rows
    )
    out.print(table(["run", "ranks", "files", "events", "GPU", "loaded (UTC)"], cells, left=["run", "GPU"]))
    if timed := [run for run in result.rows if run["wall_ns"] is not None]:
        headers = ["run", "steps", "ms/step", *BUCKETS, "change", ""]
        grid = table(headers, map(_step_cells, timed), left=["run"])
        grid.padding = (0, 0, 0, 0)
        out.print("", grid)
    if any(not run["steps"] for run in timed):
        out.print("A run without steps shows its whole window.", style="dim")
    if any(run["significant"] for run in timed):
        out.print("* significant, as in `diff`, against the last run above it that has steps.", style="dim")


def _step_cells(run: Row) -> list[str]:
    delta = run["delta_ns"]
    change = MISSING if delta is None else "+" * (delta > 0) + percent(delta, run["wall_ns"] - delta)
    times = (ms(run[f"{part}_ns"]) for part in ("wall", *BUCKETS))
    return [
        run["run"],
        f"{run['steps']:,}" if run["steps"] else MISSING,
        *times,
        change,
        "*" * bool(run["significant"]),
    ]
