"""A connection on which each view and cache comes into being when a query first needs it.

Stored views are for the plain `duckdb` shell. A session defines its own over the store's tables, so it always runs
today's SQL, and never writes: a cache that is stale, or that an option changes, is rebuilt in memory.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, lru_cache
from itertools import count
from typing import Any, Protocol

from stepclock.base.results import Result, Row
from stepclock.base.warnings import Notice
from stepclock.queries import catalog, syntax
from stepclock.store import splices
from stepclock.store.details import WHOLE
from stepclock.store.engine import Connection, cursor_of, explained
from stepclock.store.shortcuts import empty_body
from stepclock.store.side_by_side import Plan, SideBySide

_TYPES: dict[str, type] = {
    "bigint": int,
    "integer": int,
    "hugeint": int,
    "double": float,
    "varchar": str,
    "boolean": bool,
}

# The views whose costly columns come from `_places`, and those columns.
_PLACED_VIEWS = {"kernels", "segments"}
_PLACE_COLUMNS = {"layer", "source", "grid"}


class Tables(Protocol):
    def scan(self, name: str) -> str | None:
        """SQL that follows FROM to read a stored table. None for a cache that is missing or stale.

        A store that keeps its events whole also gives `_detailed_events`, which spares a join.
        """


class Session:
    def __init__(self, connection: Connection, tables: Tables, defined: Iterable[str] = (), at_once: int = 1) -> None:
        """With several statements `at_once`, its objects lie in the database in memory, which all threads see.

        Else they are temporary, as they must be within a transaction that writes to a store.
        """
        self.connection = connection
        self._at_once = at_once
        self._tables = tables
        self._defined = dict.fromkeys(defined, "TABLE")
        self._overrides: dict[str, str] = {}
        self._skips_places = False
        self._background: SideBySide | None = None
        self._answers: dict[str, Result] = {}  # of expected queries
        # By a run's name and a stamp. Only a database keeps any.
        self.stored_summary: Callable[[str, str], str | None] | None = None

    @property
    def is_side_by_side(self) -> bool:
        return self._at_once > 1

    def override(self, name: str, body: str) -> None:
        """Give a setting another definition. `body` is all that follows the name.

        It must use no temporary table, which other threads do not see.
        """
        self._forget_users_of([name])
        self._overrides[name] = body

    @contextmanager
    def overriding(self, settings: Mapping[str, str]) -> Iterator[None]:
        """The same for one report's own settings, and only within the block."""
        self._forget_users_of(settings)
        outer = self._overrides
        self._overrides = outer | dict(settings)
        try:
            yield
        finally:
            self._forget_users_of(settings)
            self._overrides = outer

    def define(self, *names: str) -> None:
        if self._skips_places and any("_places" in catalog.closure(name) for name in names):
            self._forget_users_of(["_places"])
            self._skips_places = False
        self._define_missing(names)

    @contextmanager
    def expecting(self, *names: str, queries: Collection[str] = ()) -> Iterator[None]:
        """A hint that the block will need these names, and ask these queries once. Spare cores start on them."""
        if not self.is_side_by_side:
            yield
            return
        with self._side_by_side() as background:
            with explained("query failed"):
                background.start(*self._plan(names))
                background.start(*self._plan_answers(queries))
            yield

    def wait_for(self, *names: str) -> None:
        """For those of them that are under way."""
        if self._background:
            with explained("query failed"):
                self._background.wait_for(names)

    def define_for(self, sql: str, names: Iterable[str]) -> None:
        """Define the `names` that `sql` uses, without layers and sources until a query may read them."""
        names = list(names)
        if placed := {name for name in names if "_places" in catalog.closure(name)}:
            reads_places = not placed <= _PLACED_VIEWS or syntax.may_read(sql, _PLACE_COLUMNS)
            if not reads_places and "_places" not in self._defined:
                self._create(self.connection, "_places", "VIEW", catalog.definitions()["_no_places"].body)
                self._skips_places = True
            if not reads_places:
                self._define_missing(names)
                return
        self.define(*names)

    def offer_as_temporary(self, names: Iterable[str]) -> None:
        """Lets a user's query say `temp.kernels` wherever the views lie. They must be defined."""
        for name in names if self.is_side_by_side else ():
            self.connection.execute(f"CREATE OR REPLACE TEMP VIEW {name} AS FROM memory.main.{name}")

    def release(self, *names: str) -> None:
        """A hint within `expecting` that these tables have served. It drops them, unless what is expected reads one."""
        under_way, defined = self._under_way(), dict(self._defined)  # in this order, so that none is in neither
        spent = {name for name in names if defined.get(name) == "TABLE"}

        @cache
        def reads_one(name_or_sql: str) -> bool:
            needs = _needs(name_or_sql)
            return any(need in spent or (defined.get(need) != "TABLE" and reads_one(need)) for need in needs)

        if spent and self._background and not any(map(reads_one, under_way)):
            views = [name for name, kind in defined.items() if kind != "TABLE" and reads_one(name)]
            self._drop([*spent, *views])

    def forget(self) -> None:
        """Drop all that was defined."""
        self._drop(list(self._defined))

    @contextmanager
    def _side_by_side(self) -> Iterator[SideBySide]:
        if self._background:
            yield self._background
            return
        try:
            with SideBySide(self.connection, self._at_once) as self._background:
                yield self._background
        finally:
            self._background = None
            self._answers.clear()

    def _under_way(self) -> set[str]:
        return self._background.unfinished() if self._background else set()

    def _define_missing(self, names: Iterable[str]) -> None:
        self._carry_out(self._plan(names))

    def _carry_out(self, plan: Plan) -> None:
        tables = sum(bool(own) and _kind(name) == "TABLE" for name, own in plan.needs.items())
        if self.is_side_by_side and (tables > 1 or not self._under_way().isdisjoint(plan.needs)):
            with self._side_by_side() as background:
                background.start(*plan)
                background.wait_for(plan.needs)
        else:
            for name in plan.needs:
                if further := plan.run(self.connection, name):
                    self._carry_out(further)

    def _plan(self, names: Iterable[str], not_empty: str | None = None) -> Plan:
        """What is missing of these. It stops at each name with a shortcut, but for the one that is `not_empty`."""
        needs: dict[str, list[str]] = {}
        known: dict[str, tuple[str, str]] = {}
        shortcuts: dict[str, catalog.Definition] = {}

        def visit(name: str) -> None:
            if name in self._defined or name in needs:
                return
            if source := self._known_source(name):
                known[name] = source
            elif name != not_empty and name not in self._overrides and (shortcut := catalog.shortcut_of(name)):
                shortcuts[name] = shortcut
            own = [] if source else shortcuts.get(name, catalog.definitions()[name]).needs
            for need in own:
                visit(need)
            needs[name] = own

        def create(connection: Connection, name: str) -> Plan | None:
            if name in self._defined:  # by now, in the background
                return None
            if name not in shortcuts:
                self._create(connection, name, *(known.get(name) or self._computed_source(connection, name)))
            elif body := empty_body(connection, shortcuts[name]):
                self._create(connection, name, "VIEW", body)
            else:
                return self._plan([name], not_empty=name)
            return None

        for name in names:
            visit(name)
        return Plan(needs, create)

    def _plan_answers(self, queries: Iterable[str]) -> Plan:
        """These and what is missing for them. Each goes by its own text."""
        uses = {sql: catalog.mentioned(sql) for sql in queries}
        needs, create = self._plan(name for names in uses.values() for name in names)

        def run(connection: Connection, name: str) -> Plan | None:
            if name not in uses:
                return create(connection, name)
            self._answers[name] = fetch(connection.execute(name))
            return None

        return Plan({**needs, **uses}, run)

    def _create(self, connection: Connection, name: str, kind: str, body: str) -> None:
        options = " WITH (DEFER_BINDING)" if kind == "VIEW" else ""  # each query that uses a view binds it anyway
        connection.execute(f"CREATE {'' if self.is_side_by_side else 'TEMP '}{kind} {name}{options}{body}")
        self._defined[name] = kind

    def _forget_users_of(self, names: Iterable[str]) -> None:
        used = set(names)

        def users(among: Iterable[str]) -> list[str]:
            return [name for name in among if not used.isdisjoint(_all_needs(name))]

        if self._background:
            self._background.wait_for(users(self._under_way()))
        for sql in users(list(self._answers)):
            del self._answers[sql]
        self._drop(users(list(self._defined)))  # a copy, since other threads add to it

    def _drop(self, names: list[str]) -> None:
        database = "memory" if self.is_side_by_side else "temp"
        for name in reversed(names):
            self.connection.execute(f"DROP {self._defined.pop(name)} {database}.main.{name}")

    def query(self, sql: str, **parameters: Any) -> Result:
        with explained("query failed"):
            self.wait_for(sql)
            if (result := self._answers.pop(sql, None)) is None:
                self.define_for(sql, catalog.mentioned(sql))
                result = fetch(self.connection.execute(sql, parameters or None))
            return replace(result, sql=sql.strip())

    def rows(self, sql: str, **parameters: Any) -> list[Row]:
        return self.query(sql, **parameters).rows

    def column(self, sql: str, **parameters: Any) -> list[Any]:
        result = self.query(sql, **parameters)
        return [row[result.columns[0]] for row in result.rows]

    def stream(self, name: str) -> object:
        """A table's rows as an Arrow stream, for one reading by any thread. The session must be side by side."""
        self.define(name)
        return cursor_of(self.connection).sql(f"FROM {name}").__arrow_c_stream__()

    def notices(self, sql: str) -> list[Notice]:
        """From a query of `code` and `warning`."""
        return [Notice(row["code"], row["warning"]) for row in self.rows(sql)]

    def _known_source(self, name: str) -> tuple[str, str] | None:
        """The kind and body of an object that needs no other."""
        is_stored = catalog.definitions()[name].kind in ("fact", "cache") or name == WHOLE
        if is_stored and self._is_default(name) and (scan := self._tables.scan(name)):
            return "VIEW", f" AS SELECT * FROM {scan}"
        if self._is_default(name) and (body := splices.known_body(name)):
            return "MACRO", body
        return None

    def _computed_source(self, connection: Connection, name: str) -> tuple[str, str]:
        if self._is_default(name):
            return _kind(name), splices.default_body(connection, name)
        return _kind(name), self._overrides.get(name) or catalog.definitions()[name].spliced(connection)

    def _is_default(self, name: str) -> bool:
        return self._overrides.keys().isdisjoint(catalog.closure(name))


def _kind(name: str) -> str:
    return {"view": "VIEW", "macro": "MACRO"}.get(catalog.definitions()[name].kind, "TABLE")


def _needs(name_or_sql: str) -> list[str]:
    definition = catalog.definitions().get(name_or_sql)
    return definition.needs if definition else catalog.mentioned(name_or_sql)


@lru_cache(maxsize=1024)
def _all_needs(name_or_sql: str) -> frozenset[str]:
    return frozenset([name_or_sql]).union(*map(catalog.closure, _needs(name_or_sql)))


def fetch(cursor: Connection) -> Result:
    columns: list[str] = []
    for name, *_ in cursor.description:  # a query may use one name twice
        columns.append(next(unique for n in count() if (unique := f"{name}_{n}" if n else name) not in columns))
    kinds = [column[1].id for column in cursor.description]
    types = {name: _TYPES[kind] for name, kind in zip(columns, kinds, strict=True) if kind in _TYPES}
    return Result(columns, [dict(zip(columns, row, strict=True)) for row in cursor.fetchall()], types=types)
