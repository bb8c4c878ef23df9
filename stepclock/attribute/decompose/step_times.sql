-- The spread of the step's time over all chosen ranks, with prefill and decode apart, and so draft and verify passes.
SELECT
    kind,
    pass,
    any_value(source) AS source,
    (count(*) / count(DISTINCT (rank, device)))::BIGINT AS steps,
    median(wall_ns)::BIGINT AS median_ns,
    quantile_cont(wall_ns, 0.95)::BIGINT AS p95_ns,
    avg(COLUMNS('^(wall|attention|compute|comm|memory|idle|comm_overlapped)_ns$'))
FROM _report_steps
GROUP BY kind, pass
ORDER BY kind DESC, pass DESC NULLS FIRST
