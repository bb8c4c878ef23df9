-- The changes as columns for the replay, with each piece of work's measured duration.
SELECT
    finding, trace_id, coalesce(c.event_id, -1) AS event_id, coalesce(new_ns, 'nan') AS new_ns,
    coalesce(k.dur_ns, 0) AS old_ns, coalesce(added_ns, 0) AS added_ns,
    coalesce(best_ns, 'nan') AS best_ns, coalesce(worst_ns, 'nan') AS worst_ns,
    coalesce(is_hidden, false) AS is_hidden, coalesce(is_graphed, false) AS is_graphed,
    coalesce(host_start_ns, 0) AS host_start_ns, coalesce(host_ns, 0) AS host_ns, coalesce(kept, 1) AS kept,
    coalesce(sync_id, -1) AS sync_id
FROM fix_changes AS c
LEFT JOIN _sampled_kernels AS k USING (trace_id, event_id)
