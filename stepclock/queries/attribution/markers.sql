-- Step markers on the host, and the work that each owns.

-- The outermost ranges that could mark steps, from the best source in each trace. A range that anyone may have named,
-- or the optimizer's, counts only if it repeats.
CREATE TEMP TABLE _step_ranges AS
WITH marker_names AS (
    SELECT
        trace_id, kind, name,
        CASE
            WHEN _step_marker() IS NOT NULL THEN if(regexp_matches(name, _step_marker()), 'marker', NULL)
            ELSE coalesce(_step_source(kind, name), _stated_phase(kind, name))
        END AS source
    FROM _names
    WHERE kind IN ('annotation', 'op', 'frame', 'call') AND source IS NOT NULL AND _step_count() IS NULL
),
outermost AS (
    SELECT e.trace_id, e.name, m.source, e.start_ns, e.start_ns + e.dur_ns AS end_ns
    FROM _events AS e
    JOIN marker_names AS m USING (trace_id, kind, name)
    WINDOW earlier AS (
        PARTITION BY e.trace_id, m.source ORDER BY e.start_ns, e.dur_ns DESC, e.event_id
        ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    )
    QUALIFY coalesce(end_ns > max(end_ns) OVER earlier, true)
    UNION ALL
    FROM _repeating_ranges
),
best AS (
    SELECT DISTINCT ON (trace_id) trace_id, source
    FROM outermost
    GROUP BY trace_id, source
    HAVING (count(*) > 1 OR source NOT IN ('framework', 'optimizer')) AND NOT _by_forward_pass()
    ORDER BY trace_id, list_position(['marker', 'serving', 'forward', 'profiler', 'framework', 'optimizer', 'range'], source)
)
SELECT * FROM outermost SEMI JOIN best USING (trace_id, source);

-- Without other markers, a step runs from the end of one update to the end of the next. Several optimizers may make one
-- update: a range ends it only if a fifth as many launches follow as after an update usually do. The second-longest
-- stretch stands for the usual one, since the longest may hold a warm-up. A first step that is cut short is none.
CREATE VIEW _optimizer_markers AS
WITH ranges AS (
    SELECT * FROM _step_ranges WHERE source = 'optimizer'
),
launches AS (
    SELECT trace_id, launch_ns FROM _work SEMI JOIN ranges USING (trace_id) WHERE launch_ns IS NOT NULL
),
-- The launches that lead up to each range.
counted AS (
    SELECT r.trace_id, r.end_ns, count_if(l.launch_ns < r.start_ns) AS before, min(l.launch_ns) AS first_ns
    FROM launches AS l
    ASOF JOIN ranges AS r ON r.trace_id = l.trace_id AND l.launch_ns < r.end_ns
    GROUP BY ALL
),
updates AS (
    SELECT
        *, (max(before, 2) OVER own)[2] AS usual, min(first_ns) OVER own AS trace_ns,
        first_value(before) OVER (own ORDER BY end_ns) AS before_first
    FROM counted
    WINDOW own AS (PARTITION BY trace_id)
    QUALIFY coalesce(5 * lead(before) OVER (own ORDER BY end_ns) >= usual, true) AND usual > 0
)
SELECT
    trace_id, NULL::VARCHAR AS name, 'optimizer' AS source,
    lag(end_ns, 1, trace_ns) OVER (PARTITION BY trace_id ORDER BY end_ns) AS start_ns, end_ns
FROM updates
QUALIFY start_ns > trace_ns OR before_first >= 0.9 * usual;

-- A marker owns what is launched before `until_ns`. A framework's range may leave out the end of its step, so the last
-- reaches as far past its own end as the others do. So does the last forward pass of each generated text: what a script
-- does between two texts is in no step. vLLM samples and drafts after its marker has closed, for a time that varies
-- with the batch, so a server's last marker reaches twice as far as any other.
CREATE TABLE _markers AS
WITH found AS (
    SELECT * FROM _step_ranges WHERE source <> 'optimizer'
    UNION ALL BY NAME
    FROM _optimizer_markers
    UNION ALL BY NAME
    SELECT *, 'generate' AS source
    FROM _generated_passes
    ANTI JOIN _step_ranges USING (trace_id)
    WHERE _step_marker() IS NULL AND _step_count() IS NULL
),
followed AS (
    SELECT
        *, lead(start_ns) OVER in_order AS next_ns,
        source IN ('forward', 'generate') AND (next_ns IS NULL OR _ends_text(name, lead(name) OVER in_order)) AS ends_text
    FROM found
    WINDOW in_order AS (PARTITION BY trace_id ORDER BY start_ns)
)
SELECT
    * EXCLUDE (next_ns, ends_text),
    CASE
        WHEN ends_text THEN least(
            next_ns, end_ns + coalesce(quantile_disc(next_ns - end_ns, 0.5) FILTER (NOT ends_text) OVER own, 0)
        )
        WHEN source = 'serving' THEN coalesce(next_ns, end_ns + 2 * greatest(max(next_ns - end_ns) OVER own, 0))
        ELSE coalesce(next_ns, end_ns + if(source IN ('framework', 'range'), greatest(min(next_ns - end_ns) OVER own, 0), 0))
    END AS until_ns,
    try_cast(regexp_extract(name, '\d+$') AS INTEGER) AS number
FROM followed
WINDOW own AS (PARTITION BY trace_id);

-- The span in which each marker owns the launches.
CREATE VIEW _marker_reach AS
SELECT trace_id, start_ns, until_ns - start_ns AS dur_ns, end_ns FROM _markers WHERE until_ns > start_ns;

-- The start of the marker that owns each piece of work. Work that no id links to a launch goes by its own start.
CREATE TEMP TABLE _marker_owners AS
WITH launches AS (
    SELECT
        trace_id, event_id, name_hash, dur_ns AS work_ns, start_ns + dur_ns AS work_end_ns,
        if(correlation IS NULL, start_ns, launch_ns) AS at_ns
    FROM _work
)
SELECT trace_id, event_id, name_hash, work_ns, work_end_ns, start_ns AS marker_ns
FROM _instants_in_spans('launches', '_marker_reach');
