"""What the terminal and the page both say of a split."""

from statistics import median

from stepclock.attribute.decompose.api import GroupedSplit, Split
from stepclock.base.results import Row
from stepclock.render.palette import BUCKETS, TITLES
from stepclock.render.text import ms, plural

_SOURCES = {
    "marker": " by --step-marker",
    "serving": " of the server",
    "forward": " of the model",
    "generate": " of generation",
    "optimizer": " of the optimizer",
    "inferred": ", inferred",
    "count": " by --step-count",
}


def heading(split: Split) -> str:
    ranks = {row["rank"] for row in split.rows}
    parts = [split.run, plural(len(ranks), "rank") if len(ranks) > 1 else f"rank {min(ranks)}"]
    parts += ["the host's clock"] if split.clock == "cpu" else [split.gpu] if split.gpu else []
    if split.step_source:
        parts.append(plural(max(row["steps"] for row in split.rows), "step") + _SOURCES.get(split.step_source, ""))
    return " · ".join(parts)


def verdict(split: Split) -> str:
    wall = split.mean_ns("wall")
    shares = {bucket: split.mean_ns(bucket) / (wall or 1) for bucket in BUCKETS}
    largest = sorted(shares, key=lambda bucket: -shares[bucket])[:3]
    parts = ", ".join(f"{shares[bucket]:.0%} {TITLES[bucket]}" for bucket in largest if shares[bucket] >= 0.005)
    step = "A CPU step" if split.clock == "cpu" else "A step"
    if len(split.step_times) > 1:  # prefill and decode, say, so that no step need be near the mean
        step = "The mean step"
    subject = step if split.step_source else f"The {split.clock.upper()} window"
    return f"{subject} takes {ms(wall)} ms{': ' if parts else ''}{parts}."


def kind_name(times: Row, unknown: str = "other") -> str:
    """Of a row of `step_times`, such as "decode" or "decode draft"."""
    return " ".join(filter(None, [times["kind"] or unknown, times["pass"]]))


def steps_verdict(steps: GroupedSplit) -> str:
    slowest = max(steps.rows, key=lambda row: row["wall_ns"])
    has_ranks = len({row["rank"] for row in steps.rows}) > 1
    where = f"step {step_name(slowest, has_cycles(steps))}" + f" on rank {slowest['rank']}" * has_ranks
    usual = median(row["wall_ns"] for row in steps.rows)
    return f"The median step takes {ms(usual)} ms. The slowest is {where}, with {ms(slowest['wall_ns'])} ms."


def has_cycles(steps: GroupedSplit) -> bool:
    return any(row["cycle"] > 1 for row in steps.rows)


def step_name(row: Row, with_cycle: bool) -> str:
    return f"{row['cycle']}." * with_cycle + str(row["step"]) + (f" {row['kind']}" if row["kind"] else "")


def group_name(row: Row, groups: GroupedSplit) -> str:
    by = groups.by
    name = str(row[by] or f"(no {by})")
    if name in groups.classes:
        return f"{name.removesuffix('forward')}{groups.classes[name]}.forward"
    return f"{row['bucket']}: {name}" if by == "category" and row["bucket"] not in ("compute", "idle") else name


def largest_groups(groups: GroupedSplit, most: int) -> list[tuple[str, Row]]:
    """The names and mean rows of the first `most`, and then the sum of the rest."""
    named = [(group_name(row, groups), row) for row in groups.means.rows]
    if len(rest := groups.means.rows[most:]) > 1:
        total = {f"{part}_ns": sum(row[f"{part}_ns"] for row in rest) for part in ("wall", *BUCKETS)}
        named[most:] = [(f"({len(rest):,} more)", total)]
    return named


def layer_rows(layers: GroupedSplit) -> list[tuple[str, Row]]:
    """The names and mean rows of the layers in order, then of the work outside them, and of idle time."""
    by_layer = {row["layer"]: row for row in layers.means.rows}
    rest = by_layer.pop(None, None)
    named = [(str(layer), by_layer[layer]) for layer in sorted(by_layer)]
    if rest:
        idle_ns = rest["idle_ns"]
        named.append(("(no layer)", rest | {"wall_ns": rest["wall_ns"] - idle_ns, "idle_ns": 0}))
        named.append(("idle", {f"{part}_ns": 0 for part in BUCKETS} | {"wall_ns": idle_ns, "idle_ns": idle_ns}))
    return named


def layers_verdict(layers: GroupedSplit) -> str:
    if not layers.layers:
        return "No layers were found."
    counts = [row["layers"] for row in layers.layers]
    number = plural(max(counts), "layer") if min(counts) == max(counts) else f"{min(counts)} to {max(counts)} layers"
    has_ranks = len({row["rank"] for row in layers.rows}) > 1
    inside_ns = sum(row["wall_ns"] for row in layers.means.rows if row["layer"] is not None)
    wall_ns = sum(row["wall_ns"] for row in layers.means.rows)
    inferred = ", inferred," * any(row["is_inferred"] for row in layers.layers)
    said = f"{number}{' a rank' * has_ranks}{inferred} take {ms(inside_ns)} of {ms(wall_ns)} ms."
    if not layers.outliers:
        return said
    first, others = layers.outliers[0], {row["layer"] for row in layers.outliers} - {layers.outliers[0]["layer"]}
    where = f" on rank {first['rank']}" * has_ranks
    said += (
        f" Layer {first['layer']} stands out{where}: it computes for "
        f"{ms(first['time_ns'])} ms, and its like for {ms(first['usual_ns'])}."
    )
    own = next(row for row in layers.layers if row["rank"] == first["rank"])
    if own["is_inferred"] and first["layer"] in (0, own["layers"] - 1):
        said += " It has only one neighbour, so its other edge may be misplaced."
    return said + (f" Also unusual: {', '.join(map(str, sorted(others)))}." if others else "")
