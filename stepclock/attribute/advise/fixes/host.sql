-- Stretches of at least a millisecond in which the GPU waits for the job's own host code.
SELECT
    p.trace_id, s.weight, p.start_ns AS host_start_ns, p.dur_ns AS host_ns, 0 AS kept, p.dur_ns AS time_ns, evidence AS place,
    (FROM _has_stacks) AS detail
FROM _idle_parts AS p
JOIN _sampled_steps AS s ON s.trace_id = p.trace_id AND s.device = p.device AND (s.step = p.step OR s.step IS NULL)
WHERE cause = 'host' AND p.dur_ns >= 1_000_000
    -- The time of the driver, of compiled code and of the backward pass's nodes is not the job's code.
    AND NOT regexp_matches(evidence, '^(cuda|cu|hip)[A-Z]|^(## Call |Torch-)?Compiled|^autograd::|Backward\d*$')
    AND s.rank NOT IN (SELECT rank FROM _laggards WHERE is_straggler)  -- which is a finding of its own
