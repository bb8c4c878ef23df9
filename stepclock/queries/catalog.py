"""The objects that the .sql files define: their SQL, their documentation and what each needs.

    CREATE TABLE x (...)        a fact table
    CREATE TABLE x AS ...       a cache: computed per trace when it is loaded, and stored
    CREATE TEMP TABLE x AS ...  an intermediate result: computed once on a connection, never stored
    CREATE VIEW x AS ...        and CREATE MACRO, as usual

A name that starts with an underscore is private. The comment above a public view documents it, and its lines of the
form `--   column: text` document the columns. `{{x}}` stands for the SQL text that `FROM x` returns.

Nothing declares its needs by hand. DuckDB's parser tells them: see `mentioned`.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from stepclock.queries import syntax

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection as Connection

PACKAGE = Path(__file__).parent.parent
QUERIES = PACKAGE / "queries"
_DEFINING_FILES = (
    "queries/*.sql",
    "queries/rules/*.sql",
    "queries/attribution/*.sql",
    "queries/costs/*.sql",
    "queries/views/*.sql",
    "attribute/*/views.sql",
)

_DEFINITION = re.compile(
    r"(?:.*\n)*?(?P<comment>(?:--.*\n)*+)CREATE (?:OR REPLACE )?(?P<kind>TABLE|TEMP TABLE|VIEW|MACRO) "
    r"(?P<name>[a-z_][a-z0-9_]*)(?P<body>[\s(](?s:.*))"
)
# What stands before the query in a CREATE statement. DuckDB gives syntax trees of queries only.
_HEAD = re.compile(
    r"\s*CREATE (?:OR REPLACE )?(?:TEMP )?(?:TABLE|VIEW|(?P<macro>MACRO)) \w+[^;]*?\sAS\s+(?P<table>TABLE\b)?"
)
_COLUMN_DOC = re.compile(r"^--   (\w+): (.*(?:\n--     .*)*)\n", re.MULTILINE)
SPLICE = re.compile(r"\{\{(\w.*?)\}\}")

Kind = Literal["fact", "cache", "intermediate", "view", "macro"]
_KINDS: dict[str, Kind] = {"TABLE": "cache", "TEMP TABLE": "intermediate", "VIEW": "view", "MACRO": "macro"}


@dataclass(frozen=True)
class Definition:
    name: str
    kind: Kind
    body: str  # all that follows the name
    comment: str = ""

    @property
    def is_public(self) -> bool:
        return not self.name.startswith("_")

    @property
    def description(self) -> str:
        return _prose(_COLUMN_DOC.sub("", self.comment))

    @property
    def column_docs(self) -> dict[str, str]:
        return {name: _prose(text) for name, text in _COLUMN_DOC.findall(self.comment)}

    def spliced(self, connection: Connection) -> str:
        """The body with each `{{x}}` filled in. What it needs must be defined on `connection`."""
        return SPLICE.sub(lambda match: connection.execute(f"FROM {match[1]}").fetchall()[0][0], self.body)

    @cached_property
    def code(self) -> str:
        """The body without comments or layout, so that rewording one does not make stored caches stale."""
        return " ".join(syntax.without_comments(self.body).split())

    @property
    def statement(self) -> str:
        return f"CREATE {'MACRO' if self.kind == 'macro' else 'VIEW'} {self.name}{self.body}"

    @cached_property
    def needs(self) -> list[str]:
        if self.kind == "fact":
            return []
        return [name for name in mentioned(self.statement) if name != self.name]


@cache
def definitions() -> dict[str, Definition]:
    rule_files = sorted(QUERIES.glob("rules/work/*.sql"))
    rules = "\nUNION ALL\n".join(f"(\n{path.read_text('utf-8')}\n)" for path in rule_files)
    found = {"_builtin_rules": Definition("_builtin_rules", "view", f" AS {rules}")}
    for path in defining_files():
        for definition in read_definitions(path):
            if found.setdefault(definition.name, definition) is not definition:
                raise ValueError(f"{path} defines {definition.name}, which is already defined")
    return found


def defining_files() -> list[Path]:
    return [path for pattern in _DEFINING_FILES for path in sorted(PACKAGE.glob(pattern))]


def read_definitions(path: Path) -> Iterator[Definition]:
    """Every statement in the file must be one."""
    for statement in syntax.statements(path.read_text("utf-8")):
        match = _DEFINITION.match(statement)
        if not match or syntax.without_comments(statement[: match.start("comment")]).strip():
            start = " ".join(syntax.without_comments(statement).split())[:60]
            raise ValueError(f"{path} may only create tables, views and macros, with names in lower case: {start}")
        kind = "fact" if match["kind"] == "TABLE" and match["body"].startswith(" (") else _KINDS[match["kind"]]
        yield Definition(match["name"], kind, match["body"], match["comment"])


def mentioned(sql: str) -> list[str]:
    """The same as `used_by` for our own SQL, but sooner: parsing all that a report needs takes a tenth of a second.

    We give no column or CTE a private definition's name, so that word is a use wherever it stands. A public name can be
    a column's too, and goes to the parser unless its place settles it. A test holds both functions to one answer.
    """
    code = syntax.without_comments(sql)
    named = syntax.words(code) & definitions().keys()
    public = {name for name in named if definitions()[name].is_public}
    tables = syntax.plain_tables(code, public) if public else set()
    return used_by(sql) if tables is None else sorted(named - public | tables)


def used_by(sql: str) -> list[str]:
    """The definitions that any SQL uses. Where DuckDB gives no syntax tree, as of an UPDATE, every word counts."""
    used: set[str] = set()
    for query in queries_in(sql):
        parsed = syntax.names_used(query)
        used |= syntax.words(query) if parsed is None else parsed
    return sorted(used & definitions().keys())


def queries_in(sql: str) -> Iterator[str]:
    """Each statement as a query that DuckDB can parse: a CREATE without its head, and a splice as a subquery."""
    for statement in syntax.statements(sql):
        head = _HEAD.match(code := syntax.without_comments(statement))
        if head is None:
            yield statement
        else:
            query = SPLICE.sub(r"(FROM \1)", code[head.end() :])
            yield f"SELECT {query}" if head["macro"] and not head["table"] else query


@cache
def closure(name: str) -> tuple[str, ...]:
    """`name` and all that it needs, each after its own needs."""
    return (*dict.fromkeys(inner for need in definitions()[name].needs for inner in closure(need)), name)


@cache
def stamp(name: str) -> str:
    """A hash of all the SQL that makes `name`."""
    shortcuts = [shortcut.name for need in closure(name) if (shortcut := shortcut_of(need))]
    return stamp_of([*closure(name), *shortcuts])


def shortcut_of(name: str) -> Definition | None:
    """See shortcuts.sql."""
    return definitions().get(f"_without{name}")


def stamp_of(names: Iterable[str]) -> str:
    code = "\n".join(name + definitions()[name].code for name in names)
    return hashlib.sha256(code.encode()).hexdigest()[:16]


def cache_stamps() -> dict[str, str]:
    return {name: stamp(name) for name in cache_names()}


def cache_names() -> list[str]:
    """Each after the caches that it needs."""
    caches = [name for name, definition in definitions().items() if definition.kind == "cache"]
    return list(dict.fromkeys(name for cache in caches for name in closure(cache) if name in caches))


def before_any_trace() -> list[str]:
    """The part of the attribution that reads no stored table, and the other macros that rules compile to."""
    compiled = [name for name, found in definitions().items() if found.kind == "macro" and SPLICE.search(found.body)]
    needed = dict.fromkeys(name for wanted in (*cache_names(), *compiled) for name in closure(wanted))
    return [name for name in needed if all(definitions()[need].kind != "fact" for need in closure(name))]


def public_views() -> list[Definition]:
    return [definition for definition in definitions().values() if definition.is_public]


def stored_views() -> list[Definition]:
    """What a database needs beside its tables for a plain `duckdb` shell to read the public views, in order."""
    ordered: dict[str, Definition] = {}

    def visit(definition: Definition) -> None:
        if definition.kind not in ("fact", "cache") and definition.name not in ordered:
            for need in definition.needs:
                visit(definitions()[need])
            ordered[definition.name] = definition

    for view in public_views():
        visit(view)
    return list(ordered.values())


def sql_beside(module_file: str) -> Callable[[str], str]:
    """Reads, by name, the .sql files in a module's folder: `sql_beside(__file__)("calls")`."""
    return lambda name: Path(module_file).with_name(f"{name}.sql").read_text("utf-8")


def key_docs() -> dict[str, str]:
    """The documentation of the columns that mean the same in every view."""
    return Definition("keys", "view", "", (QUERIES / "keys.sql").read_text("utf-8")).column_docs


def leading_comment(path: Path) -> str:
    lines = path.read_text("utf-8").splitlines(keepends=True)
    return _prose(_COLUMN_DOC.sub("", "".join(takewhile(lambda line: line.startswith("--"), lines))))


def _prose(comment: str) -> str:
    return " ".join(re.sub(r"(?m)^--", "", comment).split())
