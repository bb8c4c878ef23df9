"""Reads SQL text: where its statements end, and, by DuckDB's own parser, which tables and functions they use."""

from __future__ import annotations

import json
import re
import string
import threading
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection as Connection

# Strings and quoted names are matched too, so that a `--` or `;` inside one is taken for text.
_QUOTED = r"""'[^']*'|"[^"]*"|\$\$.*?\$\$"""
_COMMENT = r"--[^\n]*|/\*.*?\*/"
_CODE = re.compile(rf"""((?:[^'"$/-]++|{_QUOTED}|(?!{_COMMENT}).)*+)(?:{_COMMENT})?""", re.DOTALL)
_NO_PUNCTUATION = str.maketrans(dict.fromkeys(string.punctuation.replace("_", ""), " "))
_STATEMENT = re.compile(rf"""(?:[^;'"$/-]++|{_QUOTED}|{_COMMENT}|[^;])++""", re.DOTALL)
_TOKEN = re.compile(rf"{_QUOTED}|\w+|\S", re.DOTALL)
_BEFORE_TABLES = {"from", "pivot", "unpivot", "describe", "summarize", "update", "into"}
_BEFORE_COLUMNS = {"select", "where", "group", "having", "window", "qualify", "order", "values"}
_PARSING = threading.Lock()


def statements(text: str) -> list[str]:
    """Each statement with the comments before it, and without its semicolon."""
    return [statement for statement in _STATEMENT.findall(text) if without_comments(statement).strip()]


def without_comments(sql: str) -> str:
    return " ".join(_CODE.findall(sql)[:-1])  # the last match is the empty one at the end


def words(sql: str) -> set[str]:
    return set(sql.lower().translate(_NO_PUNCTUATION).split())


def plain_tables(code: str, names: set[str]) -> set[str] | None:
    """Those of `names` that follow FROM or JOIN. None, for the parser to decide, if any can be a table another way."""
    tokens = _TOKEN.findall(code.lower())
    tables, maybe_ctes = set(), set()
    among_tables = [False]  # for each open parenthesis
    for place, token in enumerate(tokens):
        if token == "(":
            among_tables.append(among_tables[-1])
        elif token == ")" and len(among_tables) > 1:
            among_tables.pop()
        elif token in _BEFORE_TABLES or token in _BEFORE_COLUMNS:
            among_tables[-1] = token in _BEFORE_TABLES
        elif token in names:
            before, after = tokens[max(place - 2, 0) : place], tokens[place + 1 : place + 2]
            if before[-1:] in (["from"], ["join"]) and before[0] != "distinct":
                tables.add(token)
            elif among_tables[-1]:
                return None
            elif after in (["as"], ["("]):
                maybe_ctes.add(token)
        elif among_tables[-1] and token[0] in "'\"$" and not names.isdisjoint(words(token)):
            return None
    return None if tables & maybe_ctes else tables


def names_used(query: str) -> set[str] | None:
    """The tables and functions that `query` uses, less its own CTEs. None if DuckDB gives no syntax tree of it."""
    try:
        tree = _tree(query)
        return None if tree is None else set(_names(tree, frozenset(), in_arguments=False))
    except RecursionError:
        return None


def may_read(sql: str, columns: set[str]) -> bool:
    """False only if no statement can read one of these columns: by name, by a star, or as a part of a whole row."""
    if not words(sql).isdisjoint(columns | {"natural", "describe", "summarize", "pivot", "unpivot", "query"}):
        return True
    try:
        nodes = list(_nodes(_tree(sql) or {"class": "STAR"}))
    except RecursionError:
        return True
    tables = {str(node.get(key)).lower() for node in nodes if "table_name" in node for key in ("table_name", "alias")}
    return any(
        node.get("class") in ("STAR", "POSITIONAL_REFERENCE")
        or "column_name_alias" in node
        or (node.get("class") == "COLUMN_REF" and node["column_names"][-1].lower() in tables)
        for node in nodes
    )


def _nodes(node: Any) -> Iterator[dict[str, Any]]:
    if isinstance(node, dict):
        yield node
    for child in node.values() if isinstance(node, dict) else node:
        if isinstance(child, dict | list):
            yield from _nodes(child)


def _tree(query: str) -> Any:
    with _PARSING:
        serialize = "SELECT json_serialize_sql(?, skip_null := true, skip_empty := true, skip_default := true)"
        ((text,),) = _parser().execute(serialize, [query]).fetchall()
    tree = json.loads(text)
    return None if tree["error"] else tree


@cache
def _parser() -> Connection:
    import duckdb

    return duckdb.connect(config={"threads": 1, "enable_external_access": False, "autoload_known_extensions": False})


def _names(node: Any, ctes: frozenset[str], *, in_arguments: bool) -> Iterator[str]:
    """A word among a table function's arguments may name a table too, as in `query_table('kernels')`."""
    if isinstance(node, dict):
        for cte in node.get("cte_map", {}).get("map", []):  # each sees those before it
            yield from _names(cte["value"], ctes, in_arguments=False)
            ctes |= {cte["key"].lower()}
        if node.get("type") == "RECURSIVE_CTE_NODE":
            ctes |= {node["cte_name"].lower()}
        if "table_name" in node:
            yield from words(node["table_name"]) - (set() if node.get("schema_name") else ctes)
        if "function_name" in node:
            yield node["function_name"].lower()
        if in_arguments and node.get("class") in ("CONSTANT", "COLUMN_REF"):
            yield from words(node.get("literal", {}).get("text") or " ".join(node.get("column_names", []))) - ctes
        in_arguments |= node.get("type") == "TABLE_FUNCTION"
        node = [child for key, child in node.items() if key != "cte_map"]
    for child in node:
        if isinstance(child, dict | list):
            yield from _names(child, ctes, in_arguments=in_arguments)
