"""What a fix is made of."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Literal, NamedTuple

from stepclock.attribute.advise.results import Place as Place
from stepclock.queries.catalog import sql_beside
from stepclock.render.text import ms
from stepclock.store.engine import with_values

fix_sql = sql_beside(__file__)


@dataclass(frozen=True)
class Evidence:
    """What a fix applies to in the mean step, as the trace has it."""

    time_ns: float
    count: float
    places: list[Place]  # the largest, in order
    is_training: bool

    @property
    def largest(self) -> Place:
        return self.places[0]

    def takes(self, things: str) -> str:
        """Such as "12 copies take 3.10 ms". A count under two is left out."""
        subject = f"{self.count:,.0f} {things}" if round(self.count) > 1 else f"The {things}"
        return f"{subject} take {ms(self.time_ns)} ms"


class Words(NamedTuple):
    title: str
    evidence: str
    remedy: str
    caution: str = ""  # what else it changes: numerics, memory


@dataclass(frozen=True)
class Fix:
    finding: str
    words: Callable[[Evidence], Words]
    shown_by: str  # the command that shows more, without its source
    # It is tried only on steps with one of these categories, buckets, phases or stalls, which spares planning its SQL.
    signs: tuple[str, ...] = ()
    # How far off the change may be. The new durations are taken this many times shorter and longer for the range, and
    # so much of the host's time that it cuts may remain.
    doubt: float = 1.3
    host_doubt: float = 0.15
    sql_name: str | None = None  # of its file, if that is not the finding's name
    is_option: bool = False  # listed apart, since it is a choice about the model and not a mistake
    # A stall stops the host outright. Mending a symptom only hides the host's time, which may be a stall's.
    role: Literal["stall", "symptom"] | None = None
    on_cpu: bool = False  # whether it applies to --device cpu too
    pipeline_sql_name: str | None = None  # of a file with more changes, for steps that send and receive

    def queries(self, signs: Collection[str]) -> list[str]:
        """Those that steps with these signs call for."""
        if self.signs and set(self.signs).isdisjoint(signs):
            return []
        names = [self.sql_name or self.finding]
        if self.pipeline_sql_name and not {"send_recv", "send", "recv"}.isdisjoint(signs):
            names.append(self.pipeline_sql_name)
        return [with_values(fix_sql(name), finding=self.finding) for name in names]
