"""Events in two layouts: whole, as `_detailed_events`, or apart, as `_events` and the `_details` that they share."""

import re
from functools import cache

from stepclock.queries import catalog

APART = ("_events", "_details")
WHOLE = "_detailed_events"


@cache
def column_types(table: str) -> dict[str, str]:
    """Of either layout's tables, in order."""
    if table == WHOLE:
        both = column_types("_events") | column_types("_details")
        return {name: kind for name, kind in both.items() if name not in ("detail_id", "counters")}
    code = re.sub(r" USING COMPRESSION \w+", "", catalog.definitions()[table].code)
    return dict(re.findall(r"(\w+) (\w+(?:\([^)]*\))?(?:\[\])?)", code))


def from_whole(table: str, scan: str) -> str:
    """Any of the three tables, from whole events. `scan` and the result are SQL that follows FROM."""
    made_up = {
        "detail_id": "event_id AS detail_id",
        "counters": f"NULL::{column_types('_events')['counters']} AS counters",
    }
    return f"(SELECT {', '.join(made_up.get(name, name) for name in column_types(table))} FROM {scan})"


def joined(events: str, details: str) -> str:
    """Whole events, from the two tables. All three are SQL that follows FROM."""
    query = catalog.definitions()[WHOLE].code.removeprefix("AS ")
    return f"(WITH _events AS NOT MATERIALIZED (FROM {events}), _details AS NOT MATERIALIZED (FROM {details}) {query})"
