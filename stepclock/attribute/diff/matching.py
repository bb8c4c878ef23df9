"""Pairs the steps of two runs of a server by kind and size, so that other traffic does not pass for a change."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from statistics import fmean, variance

import numpy as np

from stepclock.attribute.analysis import Analysis
from stepclock.attribute.diff.noise import Mean
from stepclock.attribute.options import among_steps
from stepclock.base.results import Result, Row
from stepclock.base.warnings import Notice
from stepclock.queries.catalog import sql_beside

_sql = sql_beside(__file__)

_SAME = ("kind", "requests", "prefill_requests")  # equal, since one more request can mean a larger CUDA graph
_NEAR = ("tokens", "kv_tokens")
_TOLERANCES = np.log([1.05, 1.10])
_OFFSETS = np.array([1, 8192])  # added before comparing: a few hundred cached tokens cost nothing beside the weights
_FEW = 0.5  # of a run's steps
_LEAST_KIND = 0.1  # of a run's time, for a kind of step to matter
_UNEVEN = 0.02  # a difference in size, over all pairs, that could pass for a change

_Size = tuple[tuple[object, ...], tuple[int, ...]]  # its `_SAME` and its `_NEAR`


@dataclass(frozen=True)
class Match:
    """How many steps were compared. Each has a partner of its own, so both runs have the same mix of sizes."""

    pairs: int  # on a rank
    before_share: float  # of that run's steps
    after_share: float


class Matching:
    """`match` is None unless both runs have steps with kinds."""

    def __init__(self, before: Analysis, after: Analysis) -> None:
        self.match: Match | None = None
        self._runs = before, after
        self._pairs: list[list[tuple[Row, Row]]] = []  # of each device
        self._steps: list[list[Row]] = []  # of each run
        has_kinds = "SELECT count(kind) FROM _steps JOIN _scope USING (trace_id, device) WHERE by_step"
        if not all(run.session.column(has_kinds)[0] for run in self._runs):
            return
        sides = self._steps = [run.session.rows(_sql("iterations")) for run in self._runs]
        if not all(sides):
            return
        stated = _stated(sides[0]) & _stated(sides[1])
        devices = list(zip(*map(_by_device, sides), strict=False))
        paired = cache(pair_up)  # ranks that share a model have the same steps
        for old, new in devices:
            places = paired(*(tuple(_size(row, stated) for row in steps) for steps in (old, new)))
            self._pairs.append([(old[first], new[second]) for first, second in places])
        count = sum(map(len, self._pairs))
        before_share, after_share = (count / sum(len(device[side]) for device in devices) for side in (0, 1))
        self.match = Match(max(map(len, self._pairs)), before_share, after_share)

    @contextmanager
    def narrowed(self) -> Iterator[None]:
        """Within the block, each run has only the steps that found a partner."""
        with ExitStack() as stack:
            for side, run in enumerate(self._runs if self._has_pairs else ()):
                keys = [(row["trace_id"], step) for row in self._chosen(side) for step in row["steps"]]
                trace_ids, steps = ([key[place] for key in keys] for place in (0, 1))
                test = among_steps(f"SELECT unnest({trace_ids}) AS trace_id, unnest({steps}) AS step")
                stack.enter_context(run.session.overriding({"_is_chosen_step": f"(number, in_trace) AS {test}"}))
            yield

    def query(self, sql: str) -> list[Result]:
        """Each run's means by step, as means by iteration, which may have draft passes too."""
        results: list[Result] = [run.query(sql) for run in self._runs]
        for side, result in enumerate(results if self._has_pairs else ()):
            passes = fmean(len(row["steps"]) for row in self._chosen(side))
            scales = {"mean_ns": passes, "calls": passes, "variance": passes**2}
            for row in result.rows:
                row.update({name: row[name] * scale for name, scale in scales.items() if row.get(name)})
        return results

    def pair_the_noise(self, sides: Sequence[dict[tuple[str | None, ...], Mean]]) -> None:
        """Steps of many sizes spread widely, and that is no noise. What is, shows in the differences within pairs."""
        if not self.match or self.match.pairs < 2:
            return
        for key in (key for key in sides[0] if len(key) < 2):
            column, changes = f"{key[0] if key else 'wall'}_ns", defaultdict(list)
            for pairs in self._pairs:
                for place, (old, new) in enumerate(pairs):
                    changes[place].append(new[column] - old[column])
            spread = variance(map(fmean, changes.values()))  # ranks move together, so their mean is one sample
            for side in sides:
                side[key].samples, side[key].variance = len(changes), spread / 2

    @property
    def warnings(self) -> list[Notice]:
        if self.match and not self.match.pairs:
            text = "no step has the same kind and size in both runs, so these figures mostly compare their traffic"
            return [Notice("no_matching_steps", text)]
        found = []
        if self.match and max(self.match.before_share, self.match.after_share) < _FEW:
            text = "most steps have no match in kind and size in the other run, and are left out: send both one load"
            found.append(Notice("few_matching_steps", text))
        elif kind := self._neglected_kind():
            text = f"few {kind} steps have a match in the other run, so a change in those would hardly show"
            found.append(Notice("few_matching_steps", text))
        for name, title in (("tokens", "new tokens"), ("kv_tokens", "cached tokens")):
            before, after = (sum(row[name] or 0 for row in self._chosen(side)) for side in (0, 1))
            if before and after and abs(after / before - 1) > _UNEVEN:
                text = f"the matched steps still differ by {after / before - 1:+.1%} in {title}, which also takes time"
                found.append(Notice("uneven_match", text))
        return found

    def _neglected_kind(self) -> str | None:
        """A kind that matters in some run, and is mostly left out of both."""
        for kind in ("prefill", "mixed", "decode") if self._has_pairs else ():
            times = [(_time_ns(steps), _time_ns(steps, kind)) for steps in self._steps]
            matters = any(own > _LEAST_KIND * whole for whole, own in times)
            if matters and all(_time_ns(self._chosen(side), kind) <= _FEW * own for side, (_, own) in enumerate(times)):
                return kind
        return None

    @property
    def _has_pairs(self) -> bool:
        return any(self._pairs)

    def _chosen(self, side: int) -> list[Row]:
        return [pair[side] for pairs in self._pairs for pair in pairs]


def pair_up(before: Sequence[_Size], after: Sequence[_Size]) -> list[tuple[int, int]]:
    """The places of partners. Equal sizes go first, then less similar ones, each to the nearest that is left."""
    groups: dict[object, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, sizes in enumerate((before, after)):
        for place, (same, _) in enumerate(sizes):
            groups[same][side].append(place)
    pairs = []
    for old, new in (group for group in groups.values() if all(group)):
        free, wanted = (
            np.log(np.array([sizes[place][1] for place in places]) + _OFFSETS) / _TOLERANCES
            for sizes, places in ((before, old), (after, new))
        )
        waiting = dict(zip(new, wanted, strict=True))
        tokens, kv_tokens = free.T.copy()
        for reach in (0, 0.25, 1):
            for place, size in list(waiting.items()):
                distances = np.maximum(abs(tokens - size[0]), abs(kv_tokens - size[1]))
                if distances[nearest := int(distances.argmin())] <= reach:
                    pairs.append((old[nearest], place))
                    tokens[nearest] = np.inf
                    del waiting[place]
    return sorted(pairs)


def _stated(steps: list[Row]) -> set[tuple[str | None, str]]:
    """Each kind, with each figure that its markers give. A plain marker may count a prefill's tokens, and no others."""
    return {(step["kind"], name) for step in steps for name in _SAME + _NEAR if step[name] is not None}


def _size(row: Row, stated: set[tuple[str | None, str]]) -> _Size:
    """Without what only one run's markers say."""
    known = {"kind", *(name for kind, name in stated if kind == row["kind"])}
    # Mixed steps seldom repeat, and their tokens tell what their decoding requests cost.
    loose = "requests" if row["kind"] == "mixed" and "kv_tokens" in known and row["kv_tokens"] else None
    same = tuple(row[name] for name in _SAME if name in known and name != loose)
    return same, tuple((row[name] or 0) if name in known else 0 for name in _NEAR)


def _time_ns(steps: list[Row], kind: str | None = None) -> int:
    return sum(step["wall_ns"] for step in steps if kind in (None, step["kind"]))


def _by_device(rows: list[Row]) -> list[list[Row]]:
    devices = defaultdict(list)
    for row in rows:
        devices[row["rank"], row["device"]].append(row)
    return list(devices.values())
