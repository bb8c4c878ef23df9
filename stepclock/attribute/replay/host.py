"""The host's clock after its work is made shorter. Its waits for the GPU are left to the graph."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from stepclock.attribute.replay.timeline import Flags, Places, Times
from stepclock.attribute.replay.waits import HostWaits

_FAR_NS = 2.0**52  # beyond any trace, and still exact as a float


@dataclass(frozen=True)
class Spans:
    """In each, the share `kept` of the host's working time remains. Where they overlap, the least share does."""

    start: Times
    end: Times
    kept: Times


class HostClock:
    def __init__(self, edges: Times, is_waiting: Flags, kept: Times) -> None:
        """Nothing changes between two `edges`. The other two have a value for each such cell."""
        self._edges, self._is_waiting, self._kept = edges, is_waiting, kept
        widths = np.diff(edges)
        self._saved = np.append(0, np.cumsum(np.where(is_waiting, 0, widths * (1 - kept))))
        self._waited = np.append(0, np.cumsum(np.where(is_waiting, widths, 0)))

    @classmethod
    def measured(cls, waits: HostWaits) -> Self:
        wait_ends = waits.resume - waits.cost
        edges = np.unique(np.concatenate([waits.arrival, wait_ends, [_FAR_NS]]))
        cells = edges[:-1]
        is_waiting = np.searchsorted(waits.arrival, cells, "right") > np.searchsorted(wait_ends, cells, "right")
        return cls(edges, is_waiting, np.ones(len(cells)))

    def shortened(self, spans: Spans) -> Self:
        """Their shares multiply with those that it has."""
        if not len(spans.start):
            return self
        edges = np.unique(np.concatenate([self._edges, spans.start, spans.end]))
        old_cell = np.searchsorted(self._edges, edges[:-1], "right")  # with one more before them all, and one after
        first, after = np.searchsorted(edges, spans.start), np.searchsorted(edges, spans.end)
        least = least_covering(len(old_cell), first, after, spans.kept)
        kept = np.concatenate([[1], self._kept, [1]])[old_cell] * np.where(np.isinf(least), 1, least)
        return type(self)(edges, np.concatenate([[False], self._is_waiting, [False]])[old_cell], kept)

    def reading(self, measured: Times) -> Times:
        """When the host would reach these measured times, if each wait took as long as it did."""
        saved: Times = np.interp(measured, self._edges, self._saved)
        return measured - saved

    def working(self, since: Times, until: Times) -> Times:
        """The working time that remains between these measured times."""
        waited: Times = np.interp(until, self._edges, self._waited) - np.interp(since, self._edges, self._waited)
        return self.reading(until) - self.reading(since) - waited


def least_covering(cells: int, first: Places, after: Places, values: Times) -> Times:
    """For each cell, the least value of the ranges from `first` up to `after` that hold it, or infinity.

    A range is the union of two blocks whose size is a power of two. Each size hands its values down to its halves.
    """
    least = np.full(cells, np.inf)  # of the block of the present size that starts at each cell
    length = after - first
    for power in reversed(range(int(length.max(initial=0)).bit_length())):
        size = 1 << power
        least[size:] = np.minimum(least[size:], least[:-size])
        fits = length >> power == 1
        np.minimum.at(least, first[fits], values[fits])
        np.minimum.at(least, after[fits] - size, values[fits])
    return least
