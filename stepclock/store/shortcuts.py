"""Spares a session the definitions that would be empty. queries/shortcuts.sql says when."""

from stepclock.queries import catalog
from stepclock.store.engine import Connection, identifier


def empty_body(connection: Connection, shortcut: catalog.Definition) -> str | None:
    """That of an empty view to stand in for its definition, if it applies. Its needs must be defined."""
    cursor = connection.execute(shortcut.body.strip().removeprefix("AS"))
    columns = ", ".join(f"NULL::{kind} AS {identifier(name)}" for name, kind, *_ in cursor.description)
    return f" AS SELECT {columns} WHERE false" if cursor.fetchall() else None
