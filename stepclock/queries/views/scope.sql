-- What a report covers: the chosen steps of the chosen ranks or, with --window gpu or no steps, the GPU window.

-- The GPUs that a process only touched, as by a copy to the default device: under a hundredth of its busiest GPU's work
-- or, if they ran no kernel where others did, under half.
CREATE VIEW _stray_devices AS
SELECT trace_id, device, sum(total_ns) AS work_ns
FROM _owned
GROUP BY trace_id, device
WINDOW process AS (PARTITION BY trace_id)
QUALIFY work_ns < if(sum(kernels) = 0 AND max(sum(kernels)) OVER process > 0, 0.5, 0.01) * max(work_ns) OVER process;

-- One row per trace and device. A cycle without steps is left out where the rank's other cycles have some.
CREATE TEMP TABLE _scope AS
WITH devices_traced AS (
    SELECT m.run, m.rank, m.cycle, m.base_ns, w.*, s.trace_id IS NOT NULL AND NOT _gpu_window() AS by_step
    FROM _gpu_windows AS w
    ANTI JOIN _stray_devices USING (trace_id, device)
    JOIN _members AS m USING (trace_id)
    LEFT JOIN (SELECT DISTINCT trace_id, device FROM _steps) AS s USING (trace_id, device)
)
SELECT *, _is_chosen_rank(rank) AS is_chosen
FROM devices_traced
QUALIFY by_step = bool_or(by_step) OVER (PARTITION BY run, rank, device);

-- Whether a segment, or a row of totals, is in the report.
CREATE MACRO _covers(by_step, step, in_gpu_window, trace_id := NULL) AS
if(by_step, step IS NOT NULL AND _is_chosen_step(step, trace_id), in_gpu_window);

-- One row per rank and device, chosen or not. `periods` is what to divide by for a figure per step.
-- `weight` is as in keys.sql. A whole window has none beside other ranks' steps.
CREATE TEMP TABLE _report_devices AS
WITH counted AS (
    SELECT run, rank, device, is_chosen, count(s.step) FILTER (by_step AND _is_chosen_step(s.step, s.trace_id)) AS steps
    FROM _scope
    LEFT JOIN _steps AS s USING (trace_id, device)
    GROUP BY ALL
),
launched AS (
    SELECT run, rank, device, sum(kernels)::BIGINT AS kernels
    FROM _owned
    JOIN _scope USING (trace_id, device)
    WHERE _covers(by_step, step, true, trace_id)
    GROUP BY ALL
)
SELECT
    run, rank, device, is_chosen, steps, greatest(steps, 1) AS periods, coalesce(kernels, 0) AS kernels,
    if(is_averaged, 1 / periods / count(*) OVER (PARTITION BY run, is_averaged), 0) AS weight
FROM (SELECT *, is_chosen AND (steps > 0 OR max(steps) OVER (PARTITION BY run, is_chosen) = 0) AS is_averaged FROM counted)
LEFT JOIN launched USING (run, rank, device)
WHERE steps > 0 OR launched.kernels IS NOT NULL;

-- The same rows with their times, which have to wait for the sweep.
CREATE TEMP TABLE _split AS
WITH timed AS (
    SELECT run, rank, device, sum(COLUMNS(t.* EXCLUDE (trace_id, device, step, in_gpu_window)))::BIGINT
    FROM _totals AS t
    JOIN _scope USING (trace_id, device)
    WHERE _covers(by_step, step, in_gpu_window, trace_id)
    GROUP BY run, rank, device
)
SELECT d.*, coalesce(COLUMNS('_ns$'), 0)
FROM _report_devices AS d
LEFT JOIN timed USING (run, rank, device);

-- The segments in the report, on each trace's own clock.
CREATE VIEW _report_segments AS
SELECT c.run, c.rank, c.cycle, s.*
FROM _segments AS s
JOIN _scope AS c USING (trace_id, device)
WHERE c.is_chosen AND _covers(c.by_step, s.step, s.in_gpu_window, s.trace_id);

-- The work that the report's steps own, on each trace's own clock.
CREATE VIEW _report_kernels AS
SELECT c.run, c.rank, c.cycle, k.*
FROM _kernels AS k
JOIN _scope AS c USING (trace_id, device)
WHERE c.is_chosen AND _covers(c.by_step, k.step, true, k.trace_id);

CREATE VIEW _report_steps AS
SELECT s.*
FROM steps AS s
JOIN _scope AS c USING (run, rank, trace_id, device)
WHERE c.is_chosen AND c.by_step AND _is_chosen_step(s.step, s.trace_id);
