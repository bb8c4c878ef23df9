-- What a reader should know about the steps that a report covers.
CREATE TEMP TABLE _step_warnings AS
WITH chosen AS (
    SELECT * FROM _scope WHERE is_chosen
),
covered AS (
    SELECT
        rank, device, source, kind, step, s.end_ns - s.start_ns AS wall_ns, in_optimizer, row_number() OVER in_order AS place,
        pause_ns
    FROM (SELECT *, start_ns - lag(end_ns) OVER (PARTITION BY trace_id, device ORDER BY step) AS pause_ns FROM _steps) AS s
    JOIN chosen USING (trace_id, device)
    LEFT JOIN (SELECT trace_id, device, step, bool_or(in_optimizer) AS in_optimizer FROM _owned GROUP BY ALL)
        USING (trace_id, device, step)
    WHERE by_step AND _is_chosen_step(step, trace_id)
    WINDOW in_order AS (PARTITION BY rank, device ORDER BY cycle, step)
),
stepped AS (
    SELECT
        rank, device, any_value(source) AS source, count(*) AS steps, count_if(in_optimizer) AS optimizing,
        sum(pause_ns) AS waiting_ns
    FROM covered
    GROUP BY rank, device
),
-- With microbatches the optimizer runs in every nth step. A step that merely skips it has a neighbour that does not.
spacing AS (
    SELECT rank, device, min(apart) AS least, max(apart) AS most
    FROM (SELECT *, place - lag(place) OVER (PARTITION BY rank, device ORDER BY place) AS apart FROM covered WHERE in_optimizer)
    GROUP BY ALL
),
-- A server's prefill steps differ by nature.
slow_starts AS (
    SELECT
        rank, max(wall_ns) FILTER (place = 1) AS first_ns, max(wall_ns) FILTER (place > 1) AS others_ns,
        arg_min(step, place) AS step
    FROM covered
    WHERE coalesce(kind, 'decode') = 'decode' AND source <> 'count'
    GROUP BY rank, device
    HAVING count(*) > 2 AND first_ns > 2 * others_ns AND avg(wall_ns) > 1.1 * avg(wall_ns) FILTER (place > 1)
),
doubts AS (
    SELECT doubt, max(dur_ns) / 1e6 AS ms, arg_max(rank, (dur_ns, -rank)) AS rank, list(trace_id) AS trace_ids
    FROM _doubts
    JOIN chosen USING (trace_id)
    WHERE if(by_step, doubt IN ('unrecorded_work', 'late_rank', 'maybe_late_rank'), doubt = 'unrecorded_idle')
    GROUP BY doubt
),
-- Where a doubt explains what lies outside, it is not said twice.
undoubted AS (
    SELECT * FROM chosen WHERE by_step AND trace_id NOT IN (SELECT unnest(trace_ids) FROM doubts WHERE doubt <> 'maybe_late_rank')
),
outside AS (
    SELECT
        (SELECT sum(calls) FROM _owned JOIN undoubted USING (trace_id, device) WHERE step IS NULL) AS calls,
        sum(wall_ns - idle_ns) AS work_ns
    FROM _totals
    JOIN undoubted USING (trace_id, device)
    WHERE step IS NULL
)
SELECT code, warning FROM (
    SELECT
        1 AS place, 'host_clock' AS code,
        'these figures split the host''s clock (--device cpu), and say nothing about a GPU' AS warning
    WHERE _on_cpu()
    UNION ALL
    SELECT 2, 'inferred_steps', format(
        'no step markers: {} steps were inferred from {}. If that is wrong, give --step-count or --window gpu',
        max(steps), if(min(source) = 'inferred', 'the repeating kernel sequence', 'the optimizer''s steps')
    )
    FROM stepped WHERE source IN ('inferred', 'optimizer') HAVING count(*) > 0
    UNION ALL
    SELECT 2, 'range_steps', format(
        'steps are the outermost ranges of the program, such as `{}`. If that is wrong, give --step-marker or --window gpu',
        arg_min(label, (rank, step))
    )
    FROM _steps JOIN chosen USING (trace_id, device) WHERE by_step AND source = 'range' HAVING count(*) > 0
    UNION ALL
    SELECT 3, 'no_steps', if(bool_or(by_step), 'on some ranks ', '')
        || 'no steps were found, so figures are for the whole window from the first work to the last. '
        || if(bool_or(by_step), 'Those ranks are left out of the means. ', '') || '--step-marker or --step-count would give steps'
    FROM chosen HAVING NOT bool_and(by_step) AND NOT _gpu_window()
    UNION ALL
    SELECT 4, 'microbatches', format(
        'only {} of {} steps run the optimizer, so these may be microbatches: --group-steps {} would join them',
        optimizing, steps, coalesce(least, steps)
    )
    FROM (
        SELECT * FROM stepped JOIN spacing USING (rank, device)
        WHERE optimizing < steps AND (optimizing = 1 OR (least = most AND least > 1))
        ORDER BY rank, device LIMIT 1
    )
    UNION ALL
    SELECT 5, doubt, CASE doubt
        WHEN 'unrecorded_work' THEN format(
            'the first step waited {:,.1f} ms for GPU work that was not recorded, most likely queued before the trace '
            || 'began. That time lies outside all steps', ms
        )
        WHEN 'unrecorded_idle' THEN format(
            'for {:,.1f} ms the GPU ran work that was not recorded, most likely queued before the trace began, so idle '
            || 'is overstated by that much', ms
        )
        WHEN 'maybe_late_rank' THEN format(
            'rank {} spends {:,.1f} ms of its only step in its first collective, perhaps because another rank''s '
            || 'profiler started late. Record several steps to tell', rank, ms
        )
        ELSE format(
            'rank {} spends {:,.1f} ms of its first step in one collective, as when another rank''s profiler starts '
            || 'late. Such a first step is left out; --window gpu counts it', rank, ms
        )
    END
    FROM doubts
    UNION ALL
    SELECT 5, 'slow_first_step', format(
        'the first step takes {:,.1f} ms{} and no other over {:,.1f}, so it raises the mean. --steps {}: leaves it out',
        first_ns / 1e6, if((SELECT count(DISTINCT rank) FROM chosen) > 1, ' on rank ' || rank, ''), others_ns / 1e6, step + 1
    )
    FROM (FROM slow_starts ORDER BY first_ns DESC, rank LIMIT 1)
    UNION ALL
    SELECT 6, 'outside_steps', 'outside all steps: ' || concat_ws(
        ', and ',
        CASE
            WHEN calls = 1 THEN '1 kernel or copy belongs to none'
            WHEN calls > 1 THEN format('{:,} kernels and copies belong to none', calls::BIGINT)
        END,
        if(work_ns > 0, format('{:,.3f} ms of work ran outside them', work_ns / 1e6), NULL)
    ) || '. --window gpu counts it all'
    FROM outside WHERE calls > 0 OR work_ns > 0
    UNION ALL
    SELECT 7, 'waiting_for_requests', format('{:,.1f} ms of waiting for requests lies outside all steps', max(waiting_ns) / 1e6)
    FROM stepped WHERE source = 'serving' HAVING max(waiting_ns) > 1e6
    UNION ALL
    SELECT 8, 'cycles_without_steps', format('{:,} trace files have no steps, and are left out', count(DISTINCT trace_id))
    FROM _gpu_windows SEMI JOIN _members USING (trace_id) ANTI JOIN _scope USING (trace_id) HAVING count(*) > 0
    UNION ALL
    SELECT 9, 'stray_device', format(
        'rank {} ran only {:,.3f} ms of work on device {}, which is left out{}. Is a tensor on the wrong GPU?',
        min(rank), arg_min(work_ns, rank) / 1e6, arg_min(device, rank),
        if(count(*) > 1, format(', as are {:,} more like it', count(*) - 1), '')
    )
    FROM _stray_devices JOIN _members USING (trace_id) WHERE _is_chosen_rank(rank) HAVING count(*) > 0
)
ORDER BY place, code;
