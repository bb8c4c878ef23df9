"""The split of the wall clock, for the terminal."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from stepclock.attribute.advise.terminal import draw_top
from stepclock.attribute.decompose import words
from stepclock.attribute.decompose.api import GroupedSplit, Split
from stepclock.attribute.places.graphs import graph_note
from stepclock.base.results import Row
from stepclock.render.names import device_labels, path_end
from stepclock.render.palette import BUCKETS, TITLES, bucket_times
from stepclock.render.terminal import MOST_RANKS, clipped, legend, marked, stacked_bar, table
from stepclock.render.text import ms, percent, plural, printable, unclassified

_MOST_OUTLIERS = 8
_MOST_STEPS = 60
_MOST_GROUPS = 25
_WIDEST_BAR = 100


def draw(out: Console, result: Split | GroupedSplit) -> None:
    if isinstance(result, Split):
        _draw_summary(out, result)
    elif result.by == "step":
        _draw_steps(out, result)
    else:
        _draw_groups(out, result)


def _draw_summary(out: Console, split: Split) -> None:
    out.print(printable(words.heading(split)), style="dim")
    out.print(words.verdict(split), style="bold")
    bar = stacked_bar({bucket: split.mean_ns(bucket) for bucket in BUCKETS}, min(out.width, _WIDEST_BAR))
    out.print(Text("\n"), bar, "\n", sep="")
    out.print(_bucket_table(split))
    ranks = split.rank_means.rows
    if 1 < len(ranks) <= MOST_RANKS:
        out.print("", _split_table(out, "rank", _rank_labels(ranks), ranks))
    elif len(ranks) > MOST_RANKS:
        _draw_outliers(out, split)
    if any(times["kind"] for times in split.step_times):
        labels = [f"{words.kind_name(times)} ×{times['steps']}" for times in split.step_times]
        out.print("", _split_table(out, "steps", labels, split.step_times))
    if lines := _notes(split):
        out.print("", *lines, sep="\n")
    if split.advice:
        draw_top(out, split.advice)


def _notes(split: Split) -> list[str]:
    lines = [
        f"{words.kind_name(times, 'step').capitalize()}: median {ms(times['median_ns'])} ms, "
        f"p95 {ms(times['p95_ns'])} ms."
        for times in split.step_times
        if times["steps"] > 1
    ]
    if any(times["pass"] == "draft" for times in split.step_times):
        lines.append("Each draft pass is a step here. `stepclock serving` joins them into iterations.")
    lines += filter(None, [unclassified(split.catch_all_share, split.clock)])
    if split.unprofiled_step_ns and (overhead_ns := split.profiler_overhead_ns) is not None:
        lines.append(
            f"Unprofiled, a step takes {ms(split.unprofiled_step_ns)} ms: the profiler's overhead is "
            f"{ms(overhead_ns)} ms ({overhead_ns / split.unprofiled_step_ns:.0%})."
        )
    return lines


def _bucket_table(split: Split) -> Table:
    titles: dict[str, str | Text] = {bucket: marked(bucket, TITLES[bucket]) for bucket in BUCKETS}
    titles |= {"wall": Text("  total", "bold"), "comm_overlapped": Text("  overlapped comm", "dim")}
    spread = {"min_ns": "min rank", "median_ns": "median", "max_ns": "max rank"} if len(split.rows) > 1 else {}
    parts = {row["part"]: row for row in split.means.rows}
    cells = [
        [
            title,
            ms(parts[part]["mean_ns"]),
            percent(parts[part]["mean_ns"], parts["wall"]["mean_ns"]),
            *(ms(parts[part][column]) for column in spread),
        ]
        for part, title in titles.items()
    ]
    return table(["", "ms/step" if split.step_source else "ms", "share", *spread.values()], cells, left=[""])


def _draw_outliers(out: Console, split: Split) -> None:
    if not split.outliers:
        out.print("\nNo rank differs from the median by over 5% of the step.")
        return
    by_device = {(row["rank"], row["device"]): row for row in split.rank_means.rows}
    shown = [by_device[outlier["rank"], outlier["device"]] for outlier in split.outliers[:_MOST_OUTLIERS]]
    out.print(f"\nOutliers, over 5% of the step from the median: {plural(len(split.outliers), 'rank')}.")
    out.print(_split_table(out, "rank", _rank_labels(shown), shown))


def _rank_labels(rows: list[Row]) -> list[str]:
    labels = device_labels(devices := [(row["rank"], row["device"]) for row in rows])
    return [labels[device] for device in devices]


def _split_table(out: Console, title: str, labels: list[str], steps: list[Row]) -> Table:
    """Milliseconds by bucket, and a bar in the room that is left. The bars share one scale."""
    headers = [title, "ms", *BUCKETS]
    cells = [
        [label, *(ms(row[f"{part}_ns"]) for part in ("wall", *BUCKETS))]
        for label, row in zip(labels, steps, strict=True)
    ]
    taken = sum(max(map(len, column)) + 2 for column in zip(headers, *cells, strict=True))
    if (room := min(out.width, _WIDEST_BAR + 20) - taken) < 6:
        return table(headers, cells, left=[title])
    return table(
        [*headers, ""], [[*row, bar] for row, bar in zip(cells, _bars(steps, room), strict=True)], left=[title, ""]
    )


def _bars(rows: list[Row], room: int) -> list[Text]:
    longest = max(row["wall_ns"] for row in rows) or 1
    return [stacked_bar(bucket_times(row), round(room * row["wall_ns"] / longest)) for row in rows]


def _draw_steps(out: Console, steps: GroupedSplit) -> None:
    devices = len({(row["rank"], row["device"]) for row in steps.rows})
    has_cycles = words.has_cycles(steps)
    out.print(words.steps_verdict(steps), style="bold")
    title = "cycle.step" if has_cycles else "step"
    is_by_rank = devices > 1 and len(steps.rows) <= _MOST_STEPS
    rows = steps.rows if is_by_rank else steps.means.rows
    labels = [words.step_name(row, has_cycles) for row in rows]
    if is_by_rank:
        title = f"rank / {title}"
        labels = [f"{rank} / {label}" for rank, label in zip(_rank_labels(rows), labels, strict=True)]
    elif devices > 1:
        out.print(f"Means over {devices:,} ranks; --ranks picks some.")
    out.print("", _split_table(out, title, labels[:_MOST_STEPS], rows[:_MOST_STEPS]), "", legend(), sep="\n")
    if len(rows) > _MOST_STEPS:
        out.print(f"{len(rows) - _MOST_STEPS:,} more steps: --steps A:B picks others, and --format csv gives all.")


def _draw_groups(out: Console, groups: GroupedSplit) -> None:
    key, devices = groups.by, len({(row["rank"], row["device"]) for row in groups.rows})
    named = words.layer_rows(groups) if key == "layer" else words.largest_groups(groups, _MOST_GROUPS)
    names, rows = map(list, zip(*named, strict=True))
    wall = sum(row["wall_ns"] for row in rows)
    over = f", as the mean of {devices:,} ranks" if devices > 1 else ""
    shorten = path_end if key in ("module", "source") else clipped
    largest = path_end(names[0], 50) if key == "source" else clipped(names[0], 40)
    verdict = f"Of {ms(wall)} ms, {percent(rows[0]['wall_ns'], wall)} is {largest}{over}."
    out.print(words.layers_verdict(groups) if key == "layer" else verdict, style="bold")
    if note := graph_note(groups.graphs):
        out.print(note)
    name_room = min(max(map(len, names)), max(out.width - 36, 20))
    bars = _bars(rows, min(out.width - max(name_room, len(key)) - 21, 50))
    cells: list[list[str | Text]] = [
        [
            shorten(name, name_room),
            ms(row["wall_ns"]),
            percent(row["wall_ns"], wall),
            bar,
        ]
        for name, row, bar in zip(names, rows, bars, strict=True)
    ]
    unit = "ms/step" if groups.rows[0]["steps"] else "ms"
    out.print("", table([key, unit, "share", ""], cells, left=[key, ""]), "", legend(), sep="\n")
