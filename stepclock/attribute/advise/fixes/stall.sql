-- The host's stalls of one cause. Freeing memory also waits for the GPU. Of nested stalls, the outermost is the evidence.
SELECT
    trace_id, weight, host_start_ns, host_ns, 0 AS kept, if(blocks, event_id, NULL) AS sync_id, name AS place,
    if(host_start_ns + host_ns <= max(host_start_ns + host_ns) OVER earlier, NULL, host_ns) AS time_ns
FROM _sampled_stalls
WHERE cause = $finding
WINDOW earlier AS (PARTITION BY trace_id ORDER BY host_start_ns, host_ns DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
