-- Applies the rules for GPU work. The built-in rows are in ../rules/work/.

-- The ordered rule table. GPU work takes the bucket and category of the first rule that matches it.
--   position: place in the order, from 1; rules from --rules come first
--   rule: its name
--   origin: user or builtin
--   bucket: attention, compute, comm or memory
--   category: the finer class within the bucket
--   kind: kernel, memcpy or memset; NULL for all three; host for the ops of `--device cpu`
--   name_pattern: regular expression that must be found in the name; NULL for any name
--   unless_pattern: regular expression that must not be found in the name
--   op_pattern: regular expression that must be found in an op or annotation around the launch or, for backward
--     work, around the forward op that caused it
--   priority: order among the rules of one origin, lowest first
CREATE VIEW rules AS
SELECT
    row_number() OVER (ORDER BY origin DESC, priority) AS position,
    rule, origin, bucket, category, kind::VARCHAR AS kind, name_pattern::VARCHAR AS name_pattern,
    unless_pattern::VARCHAR AS unless_pattern, op_pattern::VARCHAR AS op_pattern, priority::BIGINT AS priority
FROM (SELECT *, 'user' AS origin FROM _user_rules UNION ALL BY NAME SELECT *, 'builtin' AS origin FROM _builtin_rules);

-- Each distinct op pattern has one bit, so that all the ops around a launch reduce to one integer.
CREATE TEMP TABLE _active_rules AS
SELECT *, if(op_pattern IS NULL, 0, 1::HUGEINT << (dense_rank() OVER (ORDER BY op_pattern) - 1)) AS op_bit
FROM rules
WHERE (kind IS NOT DISTINCT FROM 'host') = _on_cpu();

CREATE MACRO _quoted(text) AS '''' || replace(text, '''', '''''') || '''';

-- DuckDB compiles a pattern from a column anew for every row, so the table is turned into expressions.
CREATE VIEW _name_tests AS
SELECT string_agg(
    format(
        'CASE WHEN {} THEN {} END',
        concat_ws(
            ' AND ',
            'true',
            'kind = ' || _quoted(kind),
            'regexp_matches(name, ' || _quoted(name_pattern) || ')',
            'NOT regexp_matches(name, ' || _quoted(unless_pattern) || ')'
        ),
        position
    ),
    ', '
)
FROM _active_rules;

CREATE VIEW _op_tests AS
SELECT string_agg(DISTINCT format('if(regexp_matches(name, {}), {}, 0)', _quoted(op_pattern), op_bit::VARCHAR), ' | ')
FROM _active_rules
WHERE op_pattern IS NOT NULL;

CREATE MACRO _op_bits(name) AS {{_op_tests}};

-- For each name of work, the rules whose conditions on the name hold.
CREATE TEMP TABLE _name_matches AS
WITH work_names AS (
    SELECT DISTINCT w.kind, name_hash, n.name
    FROM (SELECT DISTINCT kind, name_hash FROM _work) AS w
    JOIN _names AS n USING (name_hash)
)
SELECT kind, name_hash, name, [{{_name_tests}}] AS positions
FROM work_names;

-- For each name of an op or annotation, the op patterns found in it.
CREATE VIEW _op_matches AS
SELECT name_hash, name, _op_bits(name)::HUGEINT AS op_bits
FROM (
    SELECT name_hash, name FROM _names WHERE kind IN ('op', 'annotation') OR _is_module(name)
    UNION SELECT hash(_unfused_attention_name()), _unfused_attention_name()
);

-- The first rule that matches, for each combination of a name and the ops around it.
CREATE TEMP TABLE _verdicts AS
WITH seen AS (
    SELECT DISTINCT trace_id, kind, name_hash, op_bits FROM _placed_work
),
candidates AS (
    SELECT seen.*, name, unnest(positions) AS position FROM seen JOIN _name_matches USING (kind, name_hash)
),
winners AS (
    SELECT c.trace_id, c.kind, name_hash, op_bits, name, min(position) AS position
    FROM candidates AS c
    JOIN _active_rules AS r USING (position)
    WHERE c.op_bits & r.op_bit = r.op_bit
    GROUP BY ALL
)
SELECT
    w.*, r.bucket, r.category, r.rule,
    r.origin = 'builtin' AND r.category IN ('send_recv', 'collective') AS is_generic_comm
FROM winners AS w
JOIN _active_rules AS r USING (position);

-- Those verdicts, once more for each collective that a generic kernel was `called` to run, which is then its category.
CREATE TEMP TABLE _final_verdicts AS
WITH seen AS (
    SELECT DISTINCT trace_id, kind, name_hash, op_bits, called
    FROM _placed_work
    LEFT JOIN _called_collectives USING (trace_id, event_id)
),
named AS (
    SELECT * REPLACE (coalesce(called, category) AS category)
    FROM seen
    JOIN _verdicts USING (trace_id, kind, name_hash, op_bits)
)
SELECT *, dense_rank() OVER (PARTITION BY trace_id ORDER BY name, kind, position, category)::INTEGER AS class_id
FROM named;

-- Whether a category is, or is part of, a broader one: the experts' GEMMs are both GEMMs and the work of experts.
CREATE MACRO _is_in_category(category, broader) AS
category = broader OR (category = 'moe_gemm' AND broader IN ('gemm', 'moe')) OR (category = 'layout' AND broader = 'conv');

-- One row per name, rule and category in a trace.
CREATE TABLE _classes AS
SELECT DISTINCT trace_id, class_id, kind::VARCHAR AS kind, name, bucket, category, rule
FROM _final_verdicts;
