"""What the catalog reads from the .sql files, and the layers that they keep to."""

import pytest

from stepclock.queries import catalog, syntax

SQL_FILES = sorted(catalog.PACKAGE.rglob("*.sql"))
DEFINITIONS = catalog.definitions()


def defined_under(folder):
    paths = [path for path in catalog.defining_files() if catalog.PACKAGE / folder in path.parents]
    return {definition.name for path in paths for definition in catalog.read_definitions(path)}


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT * FROM steps, kernels", ["kernels", "steps"]),
        ('from "Steps" natural join temp.main.kernels', ["kernels", "steps"]),
        ("SELECT kernels, 'FROM ops' FROM steps -- JOIN frames", ["steps"]),
        ("WITH calls AS (FROM ops) FROM calls", ["ops"]),
        ("WITH calls AS (FROM calls) FROM calls", ["calls"]),
        ("WITH RECURSIVE ops AS (SELECT 1 UNION FROM ops) FROM ops", []),
        ("FROM (WITH ops AS (SELECT 1) FROM ops), ops", ["ops"]),
        ("WITH ops AS (SELECT 1) FROM _overlaps('ops', steps)", ["_overlaps", "steps"]),
        (
            "CREATE OR REPLACE TEMP TABLE t AS SELECT ops, _on_cpu() FROM steps; FROM calls",
            ["_on_cpu", "calls", "steps"],
        ),
        ("CREATE MACRO m(ops) AS ops + (SELECT count(*) FROM steps)", ["steps"]),
        ("SELECT a IS DISTINCT FROM steps FROM t", []),
        ("FROM (SELECT a FROM t WHERE b) AS x JOIN u ON (c), steps", ["steps"]),
        ("DESCRIBE steps", ["steps"]),
        ("PIVOT steps ON rank USING count(*)", ["steps"]),
    ],
)
def test_what_a_query_uses(sql, expected):
    assert catalog.used_by(sql) == catalog.mentioned(sql) == expected


@pytest.mark.parametrize(
    ("sql", "code"),
    [
        ("a/*x*/b/*y*//*z*/c --d\ne", ["a", "b", "c", "e"]),
        ("a-b/c$d -- e", ["a-b/c$d"]),
        ("""'--'x "/*" $$--$$ */""", ["'--'x", '"/*"', "$$--$$", "*/"]),
        ("a /* never closed", ["a", "/*", "never", "closed"]),
    ],
)
def test_only_comments_are_taken_out(sql, code):
    assert syntax.without_comments(sql).split() == code


def test_no_definition_is_lost_to_a_comment_or_a_string(tmp_path):
    (path := tmp_path / "views.sql").write_text(
        "-- The file's topic; no one's doc.\n\n"
        "CREATE VIEW a AS SELECT ';\n--' AS text;  -- it's trailing\n"
        "-- About b.\nCREATE OR REPLACE TEMP TABLE b AS FROM a; -- the end"
    )

    assert [(d.name, d.kind, d.code, d.description) for d in catalog.read_definitions(path)] == [
        ("a", "view", "AS SELECT '; --' AS text", ""),
        ("b", "intermediate", "AS FROM a", "About b."),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("CREATE VIEW steps AS SELECT 1;", "steps, which is already defined"),
        ("CREATE TEMP VIEW mine AS SELECT 1;", "may only create"),
        ("SELECT 1\nCREATE VIEW mine AS SELECT 1;", "may only create"),
    ],
)
def test_a_name_defined_twice_or_a_stray_statement_is_an_error(tmp_path, monkeypatch, text, message):
    (tmp_path / "views.sql").write_text(text)
    files = [*catalog.defining_files(), tmp_path / "views.sql"]
    monkeypatch.setattr(catalog, "defining_files", lambda: files)

    with pytest.raises(ValueError, match=message):
        catalog.definitions.__wrapped__()


def test_duckdb_parses_every_definition_and_finds_the_needs_that_the_catalog_has():
    for name, definition in DEFINITIONS.items():
        if definition.kind != "fact":
            (query,) = catalog.queries_in(definition.statement)
            used = syntax.names_used(query)

            assert used is not None, f"DuckDB cannot parse {name}"
            assert set(definition.needs) == used & DEFINITIONS.keys(), name
            assert {word for word in used if word.startswith("_")} <= DEFINITIONS.keys(), name


def test_the_quick_reading_of_every_query_agrees_with_the_parser():
    """Templates and UPDATEs have no syntax tree to compare with."""
    paths = sorted(set(SQL_FILES) - set(catalog.defining_files()))
    queries = [query for path in paths for query in catalog.queries_in(path.read_text("utf-8"))]
    parsed = {query: used for query in queries if (used := syntax.names_used(query)) is not None}

    assert len(parsed) > 0.8 * len(queries)
    for query, used in parsed.items():
        assert set(catalog.mentioned(query)) == used & DEFINITIONS.keys(), query


def test_shared_sql_uses_nothing_of_a_reports():
    of_reports = defined_under("attribute")
    uses = {name: DEFINITIONS[name].needs for name in DEFINITIONS.keys() - of_reports}
    uses |= {path.name: catalog.used_by(path.read_text("utf-8")) for path in catalog.QUERIES.glob("library/*.sql")}

    assert of_reports
    assert {name: found for name, needs in uses.items() if (found := of_reports.intersection(needs))} == {}


def test_a_cache_depends_on_the_events_of_one_trace_alone():
    """A cache is built when only that trace is at hand, before its run exists or a report narrows it."""
    facts = {name for name, definition in DEFINITIONS.items() if definition.kind == "fact"}
    narrowing = {"_gpu_window", "_is_chosen_rank", "_is_chosen_step"}
    for cache in catalog.cache_stamps():
        assert (facts | narrowing).intersection(catalog.closure(cache)) <= {"_events", "_details"}, cache
