"""The run that a page is about, as each report's section sees it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar, cast

from stepclock.attribute.analysis import Analysis
from stepclock.base.results import Result

Typed = TypeVar("Typed", bound=Result)

MOST_ROWS = 3_000  # of a table, to keep the file small
MOST_LETTERS = 4_000  # of a name; real ones reach 2,000


@dataclass
class PageRun:
    analysis: Analysis
    peak_tflops: float | None = None
    roofs: dict[str, Any] = field(default_factory=dict)  # the roofline's other arguments
    job: dict[str, Any] = field(default_factory=dict)  # what the user said of it, as arguments of `mfu`
    _results: dict[object, Result] = field(default_factory=dict)

    def result(self, compute: Callable[..., Typed], **arguments: Any) -> Typed:
        """That of a report on this run, computed once however many sections ask. It stays in memory to the end."""
        if (key := (compute, *arguments.items())) not in self._results:
            self._results[key] = compute(self.analysis, **arguments)
        return cast(Typed, self._results[key])

    def own_warnings(self, result: Result) -> list[str]:
        """Without those that head the page."""
        return [warning for warning in result.warnings if warning not in self.analysis.warnings]

    @cached_property
    def unit(self) -> str:
        return "ms a step" if self.analysis.has_steps else "ms"


def cut_note(rows: int) -> str:
    """Ends the caption of a table that would have had so many rows."""
    return f" These are the largest {MOST_ROWS:,} of {rows:,}." if rows > MOST_ROWS else ""
