-- Each part of a step: its mean over ranks, and its spread.
WITH parts AS (
    SELECT replace(part, '_ns', '') AS part, total_ns * weight AS weighted_ns, total_ns / greatest(steps, 1) AS step_ns
    FROM rank_split
    UNPIVOT (total_ns FOR part IN (attention_ns, compute_ns, comm_ns, memory_ns, idle_ns, wall_ns, comm_overlapped_ns))
    WHERE weight > 0
)
SELECT part, sum(weighted_ns) AS mean_ns, min(step_ns) AS min_ns, median(step_ns) AS median_ns, max(step_ns) AS max_ns
FROM parts
GROUP BY part
ORDER BY mean_ns DESC, part
