-- All that is known of each piece of work.

-- The phase of each launch. The backward pass and the optimizer's own step are marked in a trace, and some of the
-- forward pass is known by its ops and links. Whatever lies between takes its phase from its neighbours in the step.
CREATE TEMP TABLE _phases AS
WITH launches AS (
    SELECT trace_id, launch_id, launch_ns, step, stated_phase, op IS NOT NULL AS has_op
    FROM _placed_work
    WHERE launch_id IS NOT NULL
),
anchors AS (
    SELECT trace_id, launch_ns AS at_ns, if(stated_phase = 'recompute', _coded_phase('backward'), stated_phase) AS phase, step
    FROM launches
    WHERE stated_phase IS NOT NULL
    UNION ALL
    SELECT l.trace_id, l.forward_ns, _coded_phase('forward'), NULL
    FROM _autograd_links AS l
    JOIN _surroundings AS s ON s.trace_id = l.trace_id AND s.instant_id = l.forward_id
    WHERE NOT s.in_backward
),
-- The first and last anchor of each unbroken run of one phase.
turns AS (
    SELECT trace_id, at_ns, step, phase, next_phase
    FROM (
        SELECT
            *, if(lag(trace_id) OVER () = trace_id, lag(phase) OVER (), NULL) AS previous_phase,
            if(lead(trace_id) OVER () = trace_id, lead(phase) OVER (), NULL) AS next_phase
        FROM (FROM anchors ORDER BY trace_id, at_ns, phase)  -- which is faster than a window for each trace
    )
    WHERE phase IS DISTINCT FROM previous_phase OR phase IS DISTINCT FROM next_phase
)
SELECT
    l.trace_id,
    l.launch_id,
    _coded_phase(CASE
        WHEN t.phase IS NULL THEN if(l.has_op, 'forward', NULL)
        WHEN t.phase = 'forward' OR t.step IS DISTINCT FROM l.step THEN 'forward'
        WHEN t.phase = 'backward' AND t.next_phase = 'optimizer' THEN 'optimizer'  -- clipping and unscaling
        WHEN t.phase = 'backward' AND t.next_phase = 'forward' THEN 'forward'
        ELSE t.phase
    END) AS phase
FROM (SELECT DISTINCT * FROM launches WHERE stated_phase IS NULL) AS l
ASOF LEFT JOIN turns AS t ON t.trace_id = l.trace_id AND l.launch_ns >= t.at_ns;

-- The autograd engine has threads of its own, and the thread that called it waits. A launch there that has no
-- annotation takes the caller's. The caller is the thread that launches the most outside the backward pass.
CREATE TEMP TABLE _backward_annotations AS
WITH callers AS (
    SELECT trace_id, mode(tid) AS tid FROM _placed_work WHERE NOT in_backward GROUP BY trace_id
),
spans AS (
    SELECT trace_id, start_ns, dur_ns, name_id AS annotation, _size(dur_ns, event_id) AS size
    FROM _events
    JOIN _span_names USING (name)
    SEMI JOIN callers USING (trace_id, tid)
    WHERE kind = 'annotation' AND name NOT IN (FROM _profiler_step_names)
),
launches AS (
    SELECT trace_id, launch_id, launch_ns AS at_ns FROM _placed_work WHERE in_backward AND annotation IS NULL
)
SELECT trace_id, launch_id, arg_min(annotation, size) AS annotation
FROM _instants_in_spans('launches', 'spans')
GROUP BY trace_id, launch_id;

CREATE TABLE _kernels AS
SELECT
    w.trace_id, w.event_id, w.device, w.stream, w.step, w.start_ns, w.dur_ns, v.class_id, v.bucket,
    -- ROCm files some copies under kernels.
    w.kind IN ('kernel', 'host') AND v.bucket <> 'memory' AS is_kernel,
    w.launch_id, w.launch_ns, w.tid, w.op_id, coalesce(op.name, scope_op) AS op,
    coalesce(model_op.name, scope_op) AS model_op, annotation.name AS annotation,
    coalesce(m.module, scope_module) AS module,
    coalesce(scope_phase, coalesce(w.stated_phase, p.phase)::VARCHAR) AS phase
FROM _placed_work AS w
LEFT JOIN _scoped_work USING (trace_id, event_id)
LEFT JOIN _called_collectives AS c USING (trace_id, event_id)
JOIN _final_verdicts AS v
    ON v.trace_id = w.trace_id AND v.kind = w.kind AND v.name_hash = w.name_hash AND v.op_bits = w.op_bits
    AND v.called IS NOT DISTINCT FROM c.called
LEFT JOIN _phases AS p ON p.trace_id = w.trace_id AND p.launch_id = w.launch_id
LEFT JOIN _backward_annotations AS b ON b.trace_id = w.trace_id AND b.launch_id = w.launch_id
LEFT JOIN _module_paths AS m ON m.trace_id = w.trace_id AND m.module_id = w.module_id
LEFT JOIN _span_names AS op ON op.name_id = w.op
LEFT JOIN _span_names AS model_op ON model_op.name_id = w.model_op
LEFT JOIN _span_names AS annotation ON annotation.name_id = coalesce(w.annotation, b.annotation);

-- Whether a piece of work is attention or a GEMM.
CREATE MACRO _multiplies(bucket, category) AS bucket = 'attention' OR category IN ('gemm', 'moe_gemm');
