"""Writes the views that a database keeps for the plain `duckdb` shell."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from stepclock.queries.catalog import SPLICE, Definition, cache_names, closure, mentioned
from stepclock.store.engine import Connection, identifier
from stepclock.store.splices import default_body

# DuckDB 2 stores `if(…)` in a view as a call, and 1.4 and 1.5 have no function of that name.
_IF_MACRO = 'CREATE OR REPLACE MACRO "if"(condition, yes, no) AS CASE WHEN condition THEN yes ELSE no END'


@contextmanager
def in_store(connection: Connection) -> Iterator[None]:
    """For macros to find each other. Nothing else runs on it meanwhile, and after an error nothing more."""
    connection.execute("USE store")
    connection.execute(_IF_MACRO)
    yield
    connection.execute("USE memory")


def hide_functions(connection: Connection, macros: Sequence[str]) -> bool:
    """Whether any has the name of one of DuckDB's functions. To be asked while their database is not in use."""
    query = "FROM duckdb_functions() WHERE internal AND list_contains(?, lower(function_name))"
    return bool(macros and connection.execute(query, [list(macros)]).fetchall())


def create_early_views(connection: Connection, views: list[Definition]) -> set[str]:
    """Those that need no cache or splice, and that `create_views` would not bind at once. Returns their names."""
    used = {name for view in views for name in view.needs}
    late = {*cache_names(), *(view.name for view in views if SPLICE.search(view.body))}  # a session compiles faster
    early = [view for view in views if view.name in used and late.isdisjoint(closure(view.name))]
    for view in early:
        _create(connection, view, view.body, is_bound=False)
    return {view.name for view in early}


def create_views(connection: Connection, views: list[Definition], early: Collection[str] = ()) -> None:
    """`views` are in order of need. The `early` ones among them exist already.

    DuckDB 1 reads only a view that has been bound. To bind one, DuckDB binds all that lies beneath it, once for each
    path that leads there. So a view that another uses is left for that one to bind. Where several use an intermediate
    result, an empty view with the same columns stands in for it until the end, unless a splice has to run it.
    """
    splices = [f"FROM {splice}" for view in views for splice in SPLICE.findall(view.body)]
    spliced_from = {name for splice in splices for need in mentioned(splice) for name in closure(need)}
    users = Counter(name for view in views for name in view.needs)
    set_aside = []
    for view in views:
        if view.name not in early:
            _create(connection, view, default_body(connection, view.name), is_bound=not users[view.name])
        if view.kind == "intermediate" and users[view.name] > 1 and view.name not in spliced_from:
            _stand_in_for(connection, view.name)
            set_aside.append(view.name)
    unbound = "SELECT view_name FROM duckdb_views() WHERE database_name = current_database() AND NOT is_bound"
    for name in users.keys() & {name for (name,) in connection.execute(unbound).fetchall()}:  # as under a macro
        connection.execute(f"DESCRIBE {name}").fetchall()
    for name in set_aside:
        connection.execute(f"DROP VIEW {name}")
        connection.execute(f"ALTER VIEW _aside_{name} RENAME TO {name}")


def create_unbound_views(connection: Connection, views: list[Definition], early: Collection[str] = ()) -> None:
    """For a database whose own macros hide functions: binding would call those in their place."""
    for view in views:
        if view.name not in early:
            _create(connection, view, view.spliced(connection), is_bound=False)


def _create(connection: Connection, view: Definition, body: str, *, is_bound: bool) -> None:
    kind, options = ("MACRO", "") if view.kind == "macro" else ("VIEW", "" if is_bound else " WITH (DEFER_BINDING)")
    connection.execute(f"CREATE {kind} {view.name}{options}{body}")


def _stand_in_for(connection: Connection, view: str) -> None:
    columns = connection.execute(f"DESCRIBE {view}").fetchall()  # which binds it
    empty = ", ".join(f"NULL::{type_name} AS {identifier(name)}" for name, type_name, *_ in columns)
    connection.execute(f"ALTER VIEW {view} RENAME TO _aside_{view}")
    connection.execute(f"CREATE VIEW {view} WITH (DEFER_BINDING) AS SELECT {empty} WHERE false")
