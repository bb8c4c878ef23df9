-- The rows of `stragglers`.

-- Why each straggler that spends longer in kernels does so, against the rank nearest the median. Kernels are the same
-- work if they share a name and a grid: more time on as many of those is slower kernels, and the rest is more work.
CREATE VIEW _straggler_work AS
WITH busy AS (
    SELECT run, rank, excess_work_ns FROM _laggards WHERE is_straggler AND spent_on = 'work'
),
usual AS (
    SELECT run, arg_min(rank, (abs(excess_work_ns), rank)) AS rank
    FROM _laggards
    SEMI JOIN busy USING (run)
    ANTI JOIN busy USING (run, rank)
    GROUP BY run
),
compared AS (
    SELECT * FROM _scope SEMI JOIN (SELECT run, rank FROM busy UNION ALL FROM usual) USING (run, rank)
),
work AS (
    SELECT
        run, rank, c.name, e.launch_grid AS grid, count(*) / any_value(periods) AS calls, avg(k.dur_ns) AS mean_ns
    FROM compared
    JOIN _kernels AS k USING (trace_id, device)
    JOIN _classes AS c USING (trace_id, class_id)
    JOIN _detailed_events AS e USING (trace_id, event_id)
    JOIN (SELECT run, rank, sum(periods) AS periods FROM _split GROUP BY ALL) USING (run, rank)
    WHERE k.bucket <> 'comm' AND _covers(by_step, k.step, true, k.trace_id)
    GROUP BY ALL
),
by_name AS (
    SELECT
        run, w.rank, name, sum(least(w.calls, u.calls) * coalesce(w.mean_ns - u.mean_ns, 0)) AS slower_ns,
        sum(w.calls * w.mean_ns - coalesce(u.calls * u.mean_ns, 0)) AS extra_ns
    FROM work AS w
    LEFT JOIN (SELECT * FROM work SEMI JOIN usual USING (run, rank)) AS u USING (run, name, grid)
    GROUP BY ALL
)
SELECT
    run, rank, if(sum(slower_ns) > any_value(excess_work_ns) / 2, 'slower_kernels', 'more_work') AS cause,
    arg_max(name, if(slower_ns > excess_work_ns / 2, slower_ns, extra_ns)) AS evidence
FROM by_name
JOIN busy USING (run, rank)
GROUP BY run, rank;

-- How much of a late arrival is the rank's own doing. What it spent in exposed comm meanwhile, it only passed on.
-- An instant counts once, however many calls it made late: a call's stretch ends where a later call's begins.
CREATE VIEW _caused_waits AS
WITH late_calls AS (
    SELECT
        run, a.rank, trace_id, device, c.start_ns, max(caused_wait_ns) AS late_ns, count(*) AS matched_calls,
        count(*) FILTER (caused_wait_ns > 0) AS last_arrivals
    FROM _arrivals AS a
    JOIN _collectives AS c USING (trace_id, event_id)
    JOIN _scope USING (run, trace_id, device)
    WHERE _covers(by_step, step, true, trace_id)
    GROUP BY run, a.rank, trace_id, device, event_id, c.start_ns
),
stretches AS (
    SELECT
        *, start_ns - late_ns AS due_ns, greatest(due_ns, least(start_ns, min(start_ns - late_ns) OVER later)) AS until_ns
    FROM late_calls
    WINDOW later AS (
        PARTITION BY run, trace_id, device ORDER BY start_ns DESC, late_ns ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    )
),
exposed AS MATERIALIZED (
    SELECT
        trace_id, device, start_ns, start_ns + dur_ns AS end_ns,
        sum(dur_ns) OVER (PARTITION BY trace_id, device ORDER BY start_ns)::BIGINT AS so_far_ns
    FROM _segments
    WHERE bucket = 'comm'
),
ends AS (
    SELECT c.*, coalesce(e.so_far_ns - greatest(e.end_ns - until_ns, 0), 0) AS exposed_until_ns
    FROM stretches AS c
    ASOF LEFT JOIN exposed AS e ON e.trace_id = c.trace_id AND e.device = c.device AND e.start_ns <= c.until_ns
)
SELECT
    run, rank, matched_calls, last_arrivals,
    until_ns - due_ns - exposed_until_ns + coalesce(e.so_far_ns - greatest(e.end_ns - due_ns, 0), 0) AS caused_wait_ns
FROM ends AS c
ASOF LEFT JOIN exposed AS e ON e.trace_id = c.trace_id AND e.device = c.device AND e.start_ns <= c.due_ns;

-- The report `stragglers`: one row per rank, against the median of the others.
--   straggler: whether its own time exceeds theirs by over --threshold of the step, while they wait
--   caused_wait_ns: over all steps, how long after the rank before it it reached the calls where it came last,
--     less its own exposed comm in that time
--   cause: for a straggler: data_loading, host, slower_kernels or more_work
--   evidence: the op, frame or kernel behind that
--   step_ns: its mean step
--   own_ns: the part of that step that is not exposed comm, or that its host was busy for under sends and receives
--   excess_ns: `own_ns` less the median of the other ranks'
--   last_arrivals: the calls that it reached last
--   matched_calls: its calls that were matched with another rank's
CREATE TEMP TABLE rank_lags AS
WITH waits AS (
    SELECT
        run, rank, sum(caused_wait_ns)::BIGINT AS caused_wait_ns, sum(last_arrivals)::BIGINT AS last_arrivals,
        sum(matched_calls)::BIGINT AS matched_calls
    FROM _caused_waits
    GROUP BY ALL
),
places AS (
    SELECT
        run, rank, if(cause = 'data_loading', 'data_loading', 'host') AS spent_on,
        arg_max(concat_ws(': ', if(cause IN ('host', 'data_loading'), NULL, cause), evidence), (idle_ns, evidence)) AS place
    FROM _idle_causes
    GROUP BY ALL
)
SELECT
    run, rank, is_straggler AS straggler, coalesce(caused_wait_ns, 0) AS caused_wait_ns,
    if(is_straggler, coalesce(w.cause, spent_on), NULL) AS cause,
    if(is_straggler, coalesce(w.evidence, place), NULL) AS evidence,
    steps, step_ns::BIGINT AS step_ns, own_ns::BIGINT AS own_ns, excess_ns::BIGINT AS excess_ns,
    coalesce(last_arrivals, 0) AS last_arrivals, coalesce(matched_calls, 0) AS matched_calls
FROM _laggards
LEFT JOIN waits USING (run, rank)
LEFT JOIN places USING (run, rank, spent_on)
LEFT JOIN _straggler_work AS w USING (run, rank)
WHERE _is_chosen_rank(rank);
