-- For each fix, what it applies to in the mean step: in all, and in its five largest places.
-- The memsets and copies that go with kernels add to their time, but not to their count.
-- A place has bytes only where those of nearly all its time are known.
WITH places AS (
    SELECT
        finding, place, source, sum(time_ns * weight) AS time_ns,
        sum(if(is_kernel IS NOT false OR finding = 'copies', weight, 0)) AS count,
        if(sum(time_ns) FILTER (bytes IS NOT NULL) >= 0.9 * sum(time_ns), sum(bytes * weight), NULL) AS bytes,
        arg_max(detail, time_ns) AS detail
    FROM fix_changes
    LEFT JOIN (SELECT trace_id, event_id, is_kernel FROM _sampled_kernels) USING (trace_id, event_id)
    WHERE time_ns IS NOT NULL
    GROUP BY finding, place, source
)
SELECT
    finding, sum(time_ns) AS time_ns, sum(count) AS count,
    list(
        {place: place, source: source, time_ns: time_ns::BIGINT, count: round(count, 2), bytes: bytes::BIGINT, detail: detail}
        ORDER BY time_ns DESC, place, source
    )[:5] AS places
FROM places
GROUP BY finding
