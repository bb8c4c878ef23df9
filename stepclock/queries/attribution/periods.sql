-- Steps for a trace without markers, from the period of its kernel sequence or from --step-count.

-- Work in launch order, which repeats exactly even where streams race. A copy has the place of the kernel before it.
-- So has a kernel with which ROCm copies, since other threads launch those in between.
CREATE TEMP TABLE _unmarked_work AS
SELECT
    trace_id, device, event_id, name_hash, start_ns, start_ns + dur_ns AS end_ns,
    kind IN ('kernel', 'host') AND is_copy IS NULL AS is_kernel,
    greatest(count(if(is_kernel, 1, NULL)) OVER in_order - 1, 0) AS place
FROM _work
ANTI JOIN (SELECT DISTINCT trace_id FROM _marker_owners) USING (trace_id)
LEFT JOIN (SELECT DISTINCT name_hash, true AS is_copy FROM _names WHERE starts_with(name, '__amd_rocclr_')) USING (name_hash)
WHERE _step_marker() IS NULL
WINDOW in_order AS (
    PARTITION BY trace_id, device ORDER BY correlation, if(correlation IS NULL, 0, stream), start_ns, event_id
    ROWS UNBOUNDED PRECEDING
);

-- The shortest period that holds up to the last kernel, at least twice. A layer or a microbatch fails at the embedding
-- or the optimizer. Only the last distances between calls of the rarest kernel of the second half need trying.
-- `first` is the place from which it holds. A first iteration may differ, if it is under half of the trace and mostly
-- has the same kernels: the loop over parameters that ends a single step is no period.
CREATE TEMP TABLE _repeats AS
WITH sequence AS (
    SELECT *, count(*) OVER (PARTITION BY trace_id, device) AS kernels FROM _unmarked_work WHERE is_kernel
),
rarest AS (
    SELECT trace_id, device, max(place, 17) AS places
    FROM sequence
    GROUP BY trace_id, device, kernels, name_hash
    HAVING 2 * max(place) >= kernels
    QUALIFY row_number() OVER (PARTITION BY trace_id, device ORDER BY count(*), min(place)) = 1
),
candidates AS (
    SELECT trace_id, device, places[1] - unnest(places) AS period FROM rarest
),
-- The last place of each kernel in each slot of a period. In a slot, all but the latest of them break the period.
slots AS (
    SELECT trace_id, device, kernels, period, place % period AS slot, max(place) AS last_place
    FROM candidates
    JOIN sequence USING (trace_id, device)
    WHERE period > 1 AND 2 * period <= kernels
    GROUP BY trace_id, device, kernels, period, slot, name_hash
),
holding AS (
    SELECT trace_id, device, kernels, period, max(if(last_place < kernels - period, last_place + 1, 0)) AS first
    FROM slots
    GROUP BY trace_id, device, kernels, period
    HAVING kernels - first >= greatest(2 * period, kernels / 2)
    QUALIFY row_number() OVER (PARTITION BY trace_id, device ORDER BY first > 0, period) = 1
),
early_names AS (
    SELECT trace_id, device, count_if(place < first) AS calls, max(place) >= first AS recurs
    FROM sequence
    JOIN holding USING (trace_id, device)
    WHERE first > period
    GROUP BY trace_id, device, first, name_hash
)
SELECT trace_id, device, kernels, period, if(first = 0, 0, first + (kernels - first) % period) AS first
FROM holding
ANTI JOIN (
    SELECT trace_id, device FROM early_names GROUP BY ALL HAVING 2 * sum(if(recurs, calls, 0)) < sum(calls)
) USING (trace_id, device);

-- Where a trace holds only a part of one pass, its period is a layer. Ranges such as `blocks.7` show that: a step
-- would repeat each of them.
CREATE VIEW _repeating_layers AS
WITH repeating AS (
    SELECT trace_id, device, (kernels - first) // period AS periods, min(start_ns) AS since_ns
    FROM _repeats
    JOIN _unmarked_work USING (trace_id, device)
    WHERE place >= first
    GROUP BY ALL
),
layer_ranges AS (
    SELECT trace_id, r.device, periods, name, count(*) AS calls
    FROM _events
    JOIN repeating AS r USING (trace_id)
    WHERE kind IN ('annotation', 'frame') AND start_ns >= since_ns AND regexp_matches(name, '(?i)(layers?|blocks?|\bh)[._]\d+\b')
    GROUP BY ALL
)
SELECT trace_id, device
FROM layer_ranges
GROUP BY trace_id, device, periods
HAVING 2 * max(calls) <= periods AND 2 * count(*) >= periods;

-- The periods that are steps. A first one that is a late start is not.
CREATE TEMP TABLE _periods AS
WITH iterations AS (
    SELECT
        trace_id, device, (place - first) // period AS iteration,
        max(if(name_hash IN (FROM _comm_names), end_ns - start_ns, 0)) AS comm_ns, max(end_ns) AS last_ns,
        last_ns - coalesce(lag(last_ns) OVER (PARTITION BY trace_id, device ORDER BY iteration), min(start_ns)) AS length_ns
    FROM _unmarked_work
    JOIN _repeats USING (trace_id, device)
    WHERE place >= first AND iteration < (kernels - first) // period AND _step_count() IS NULL
    GROUP BY trace_id, device, iteration
),
late AS (
    SELECT trace_id, device, arg_min(comm_ns, iteration) AS late_comm_ns
    FROM iterations
    GROUP BY ALL
    HAVING _is_late_start(
        late_comm_ns, arg_min(length_ns, iteration),
        max(if(iteration > 0, comm_ns, NULL)), median(if(iteration > 0, length_ns, NULL))
    )
)
SELECT * REPLACE (first + if(late_comm_ns IS NULL, 0, period) AS first)
FROM _repeats
ANTI JOIN _repeating_layers USING (trace_id, device)
LEFT JOIN late USING (trace_id, device);

-- The step of each piece of unmarked work. What precedes the first whole period or follows the last is in no step.
-- A late start keeps its number, so that a step has the same one on every rank.
CREATE VIEW _inferred_owners AS
SELECT trace_id, event_id, (iteration + if(late_comm_ns IS NULL, 1, 2))::INTEGER AS step
FROM (SELECT *, (place - first) // (period * _group_steps()) AS iteration FROM _unmarked_work JOIN _periods USING (trace_id, device))
WHERE place >= first AND iteration < (kernels - first) // (period * _group_steps()) AND _step_count() IS NULL
UNION ALL
SELECT trace_id, event_id, (place * _step_count() // (max(place) OVER device_work + 1) + 1)::INTEGER
FROM _unmarked_work
WHERE _step_count() IS NOT NULL
WINDOW device_work AS (PARTITION BY trace_id, device);

-- Where inferred steps begin, if not with the first work: after a first iteration, or with their own first kernel
-- where only some setting up came before, perhaps long before.
CREATE VIEW _inferred_starts AS
SELECT
    trace_id, device,
    if(2 * first >= period, max(end_ns) FILTER (place < first), min(start_ns) FILTER (place >= first)) AS inferred_ns
FROM _unmarked_work
JOIN _periods USING (trace_id, device)
WHERE first > 0 AND _step_count() IS NULL
GROUP BY trace_id, device, first, period;
