-- Stretches of at least a millisecond in which the GPU waits for the job's own host code.
WITH pauses AS (
    SELECT p.*, s.weight
    FROM _idle_parts AS p
    JOIN _sampled_steps AS s ON s.trace_id = p.trace_id AND s.device = p.device AND (s.step = p.step OR s.step IS NULL)
    WHERE cause = 'host' AND p.dur_ns >= 1_000_000
        -- The time of the driver, of compiled code and of the backward pass's nodes is not the job's code.
        AND NOT regexp_matches(evidence, '^(cuda|cu|hip)[A-Z]|^(## Call |Torch-)?Compiled|^autograd::|Backward\d*$')
        AND s.rank NOT IN (SELECT rank FROM _own_times WHERE is_straggler)  -- which is a finding of its own
)
SELECT
    trace_id, weight, start_ns AS host_start_ns, dur_ns AS host_ns, 0 AS kept, dur_ns AS time_ns,
    -- No op follows the pause that ends a trace, so it takes the name of the one that ends the step before.
    coalesce(
        if(is_outside_ops AND next_id IS NULL, lag(if(is_outside_ops, evidence, NULL)) OVER last_in_step, NULL), evidence
    ) AS place,
    (FROM _has_stacks) AS detail
FROM (SELECT *, start_ns = max(start_ns) OVER (PARTITION BY trace_id, device, step) AS is_last FROM pauses)
WINDOW last_in_step AS (PARTITION BY trace_id, device, is_last ORDER BY start_ns)
