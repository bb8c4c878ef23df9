-- Each rank against the median of the others, per step. Durations only, so clocks need no aligning.

-- How much of the step a rank must lose to the others to be a straggler. --threshold changes it.
CREATE MACRO _straggler_share() AS 0.1;

-- A call of the runtime that lasts this long is waiting: for a sync, or for room in a full queue.
CREATE MACRO _waiting_call_ns() AS 200_000;

CREATE VIEW _transfer_classes AS
SELECT trace_id, class_id FROM _classes WHERE category IN ('send_recv', 'send', 'recv');

-- The exposed time of each step's sends and receives, in the runs whose hosts launch on while those wait.
CREATE TEMP TABLE _early_transfers AS
WITH transfer_classes AS MATERIALIZED (
    FROM _transfer_classes
),
waiting AS (
    SELECT trace_id, start_ns, dur_ns - _waiting_call_ns() AS dur_ns
    FROM _kernels AS k
    SEMI JOIN transfer_classes USING (trace_id, class_id)
    WHERE k.dur_ns > _waiting_call_ns()
),
launches AS (
    SELECT trace_id, launch_ns AS at_ns FROM _kernels SEMI JOIN transfer_classes USING (trace_id)
),
running_ahead AS (
    SELECT DISTINCT run FROM _instants_in_spans('launches', 'waiting') JOIN _scope USING (trace_id)
)
SELECT run, rank, trace_id, device, step, sum(held_ns) AS transfer_ns
FROM _held_totals
SEMI JOIN transfer_classes USING (trace_id, class_id)
JOIN _scope USING (trace_id, device)
SEMI JOIN running_ahead USING (run)
WHERE _covers(by_step, step, in_gpu_window, trace_id)
GROUP BY ALL;

-- A pipeline stage posts its receive and goes on, so its GPU shows comm where its host is as busy as any. The host is
-- busy up to the step's last launch, but for its waiting calls. What that exceeds the GPU's own time by is hidden.
CREATE VIEW _hidden_host_time AS
WITH launching AS MATERIALIZED (
    SELECT
        trace_id, device, step, least(min(launch_ns), any_value(s.start_ns)) AS start_ns,
        max(launch_ns) - least(min(launch_ns), any_value(s.start_ns)) AS dur_ns
    FROM _kernels
    SEMI JOIN _early_transfers USING (trace_id, device)
    LEFT JOIN _steps AS s USING (trace_id, device, step)
    JOIN (SELECT DISTINCT trace_id, device, by_step FROM _scope) USING (trace_id, device)
    WHERE launch_ns IS NOT NULL AND (step IS NOT NULL OR NOT by_step)
    GROUP BY trace_id, device, step
),
waiting_calls AS (
    SELECT trace_id, start_ns AS from_ns, start_ns + dur_ns AS to_ns
    FROM _events
    SEMI JOIN (SELECT DISTINCT trace_id, tid FROM _kernels SEMI JOIN _early_transfers USING (trace_id)) USING (trace_id, tid)
    WHERE kind = 'call' AND dur_ns >= _waiting_call_ns()
),
times AS (
    SELECT trace_id, device, step, dur_ns AS host_ns, 0 AS gpu_ns, 0 AS transfer_ns FROM launching
    UNION ALL SELECT trace_id, device, step, from_ns - to_ns, 0, 0 FROM _overlaps('launching', 'waiting_calls')
    UNION ALL
    SELECT trace_id, device, step, 0, wall_ns - comm_ns, 0 FROM _totals WHERE step IS NOT NULL OR in_gpu_window
    UNION ALL SELECT trace_id, device, step, 0, 0, transfer_ns FROM _early_transfers
),
hidden AS (
    SELECT trace_id, device, least(greatest(sum(host_ns) - sum(gpu_ns), 0), sum(transfer_ns)) AS hidden_ns
    FROM times
    GROUP BY trace_id, device, step
)
SELECT run, rank, device, sum(hidden_ns) AS hidden_ns
FROM hidden
JOIN _scope USING (trace_id, device)
WHERE hidden.hidden_ns > 0
GROUP BY ALL;

-- Ranks in lockstep share one step time. What a slow rank spends on its own, the others spend in exposed comm.
CREATE TEMP TABLE _own_times AS
WITH ranks AS (
    SELECT
        run, rank, max(steps) AS steps, sum(periods) AS all_periods, sum(wall_ns) / all_periods AS step_ns,
        sum(comm_ns - coalesce(hidden_ns, 0)) / all_periods AS exposed_ns,
        sum(attention_ns + compute_ns + memory_ns) / all_periods AS work_ns,
        sum(idle_ns + coalesce(hidden_ns, 0)) / all_periods AS starved_ns,
        step_ns - exposed_ns AS own_ns
    FROM _split
    LEFT JOIN _hidden_host_time USING (run, rank, device)
    GROUP BY run, rank
)
SELECT
    *,
    coalesce(own_ns - median(own_ns) OVER others, 0) AS excess_ns,
    coalesce(median(exposed_ns) OVER others - exposed_ns, 0) AS others_wait_ns,
    -- A rank that is merely slower, with nobody waiting for it, is no straggler.
    excess_ns > _straggler_share() * step_ns AND others_wait_ns > excess_ns / 2 AS is_straggler
FROM ranks
JOIN _replicas USING (run, rank)
WINDOW others AS (
    PARTITION BY run, rank_offset, steps > 0 ORDER BY rank
    ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING EXCLUDE CURRENT ROW
);

-- The same, with what each rank spends its excess on.
CREATE TEMP TABLE _laggards AS
WITH loading AS (
    SELECT run, rank, sum(c.idle_ns) AS loading_ns
    FROM _idle_causes AS c
    SEMI JOIN _split USING (run, rank, device)
    WHERE cause = 'data_loading'
    GROUP BY ALL
),
ranks AS (
    SELECT *, coalesce(loading_ns, 0) / all_periods AS data_ns, starved_ns - data_ns AS host_ns
    FROM _own_times
    LEFT JOIN loading USING (run, rank)
)
SELECT
    run, rank, steps, step_ns, exposed_ns, own_ns, excess_ns, others_wait_ns,
    work_ns - median(work_ns) OVER others AS excess_work_ns,
    data_ns - median(data_ns) OVER others AS excess_data_ns,
    host_ns - median(host_ns) OVER others AS excess_host_ns,
    CASE greatest(excess_work_ns, excess_data_ns, excess_host_ns)
        WHEN excess_data_ns THEN 'data_loading'
        WHEN excess_host_ns THEN 'host'
        WHEN excess_work_ns THEN 'work'
    END AS spent_on,
    is_straggler
FROM ranks
WINDOW others AS (
    PARTITION BY run, rank_offset, steps > 0 ORDER BY rank
    ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING EXCLUDE CURRENT ROW
);
