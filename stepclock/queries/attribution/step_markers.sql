-- Which markers are steps, and their numbers.

-- Whether a first step mostly waits, in one collective, for a rank whose profiler started later.
CREATE MACRO _is_late_start(comm_ns, length_ns, later_comm_ns, usual_length_ns) AS
coalesce(
    _group_steps() = 1 AND NOT _on_cpu()
    AND comm_ns > greatest(length_ns / 2, 2_000_000) AND comm_ns > 4 * later_comm_ns AND comm_ns > usual_length_ns,
    false
);

-- The markers that own work. A late start would set the mean although it is no step of the job, and so would a stub:
-- the marker that the last prof.step() opens, with a read of the loss in it at most.
CREATE TEMP TABLE _owning_markers AS
WITH owned AS (
    SELECT
        trace_id, marker_ns AS start_ns, count(*) AS calls, sum(work_ns) AS work_ns, max(work_end_ns) AS work_end_ns,
        coalesce(max(comm_ns), 0) AS longest_comm_ns,
        -- With one step there is no other to compare with, only its own later collectives.
        arg_min(comm_ns, work_end_ns) > 4 * max(comm_ns, 2)[2] AS first_comm_stands_out
    FROM (SELECT *, if(name_hash IN (FROM _comm_names), work_ns, NULL) AS comm_ns FROM _marker_owners)
    GROUP BY ALL
),
-- vLLM also marks a call with an empty batch, which only frees the requests that have finished. It is a step only if it
-- runs the model all the same, to keep up with other replicas.
working AS (
    SELECT *, source = 'serving' AND _step_kind(name) IS NULL AS is_empty
    FROM _markers
    JOIN owned USING (trace_id, start_ns)
    QUALIFY NOT is_empty OR work_ns >= 0.02 * coalesce(median(if(is_empty, NULL, work_ns)) OVER (PARTITION BY trace_id), 0)
),
timed AS (
    SELECT
        *, row_number() OVER in_order - 1 AS place,
        greatest(end_ns, work_end_ns) - greatest(start_ns, lag(work_end_ns) OVER in_order) AS length_ns
    FROM working
    WINDOW in_order AS (PARTITION BY trace_id ORDER BY start_ns)
),
stubs AS (
    SELECT
        *,
        coalesce(
            source IN ('profiler', 'framework', 'range') AND place = max(place) OVER own
            -- A read takes some microseconds, and only steps with far more work can be told from it.
            AND greatest(work_ns, 5_000) < 0.02 * min(work_ns) OVER earlier
            AND (length_ns < 0.5 * min(length_ns) OVER earlier OR calls < 0.1 * min(calls) OVER earlier),
            false
        ) AS is_stub
    FROM timed
    WINDOW own AS (PARTITION BY trace_id), earlier AS (own ORDER BY place ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
)
SELECT
    trace_id, source, name, number, start_ns, end_ns, place, longest_comm_ns, is_stub,
    place = 0 AND _is_late_start(
        longest_comm_ns, length_ns, max(if(place > 0 AND NOT is_stub, longest_comm_ns, NULL)) OVER own,
        median(if(place > 0 AND NOT is_stub, length_ns, NULL)) OVER own
    ) AS is_late_start,
    place = 0 AND count_if(NOT is_stub) OVER own = 1 AND first_comm_stands_out
        AND _is_late_start(longest_comm_ns, length_ns, 0, 0) AS may_be_late_start
FROM stubs
WINDOW own AS (PARTITION BY trace_id);

-- The markers that are steps. They keep their own numbers where those rise, and else count from 1.
-- Under --group-steps a step has its first marker's number, and a last group that is not full is no step.
CREATE TEMP TABLE _step_markers AS
WITH compared AS (
    SELECT *, coalesce(number > lag(number, 1, -1) OVER (PARTITION BY trace_id ORDER BY place), false) AS rises
    FROM _owning_markers
    WHERE NOT is_stub
),
numbered AS (
    SELECT *, bool_and(rises) OVER (PARTITION BY trace_id) AS is_numbered FROM compared
)
SELECT
    trace_id, source, start_ns, end_ns,
    if(is_numbered AND source <> 'serving', min(number) OVER joined, place // _group_steps() + 1)::INTEGER AS step,
    CASE
        WHEN pass_name IS NOT NULL AND source <> 'serving' AND _step_kind(name) IS NULL AND _group_steps() = 1 THEN pass_name
        WHEN source <> 'profiler' THEN name
    END AS label,
    contains(name, '#step_num=') AS is_jax
FROM numbered
LEFT JOIN _marked_passes USING (trace_id, start_ns)
WINDOW joined AS (PARTITION BY trace_id, place // _group_steps())
QUALIFY count(*) OVER joined = _group_steps() AND NOT is_late_start;

-- The names that are communication whatever op launches them. Steps are found before work is classed.
CREATE VIEW _comm_names AS
SELECT name_hash
FROM (SELECT name_hash, unnest(positions) AS position FROM _name_matches)
JOIN _active_rules USING (position)
WHERE op_pattern IS NULL
GROUP BY name_hash
HAVING arg_min(bucket, position) = 'comm';
