-- The exposed transfers of a training job's collectives, as far as there is compute that hides none yet. Waiting for other
-- ranks cannot be hidden, and a pipeline's sends are its bubble. Tensor parallelism needs each result at once, so at most
-- half of its transfers fit under the products beside them.
WITH room AS (
    SELECT
        trace_id, device, sum(attention_ns + compute_ns - comm_overlapped_ns) AS free_ns
    FROM _totals AS t
    WHERE EXISTS (
        FROM _sampled_steps AS s WHERE s.trace_id = t.trace_id AND s.device = t.device AND (s.step = t.step OR s.step IS NULL)
    )
    GROUP BY trace_id, device
),
hideable AS (
    SELECT *, exposed_transfer_ns * if(parallelism = 'tp', 0.5, 1) AS hideable_ns
    FROM _sampled_comm
    WHERE parallelism IS DISTINCT FROM 'pp' AND collective <> 'barrier' AND exposed_transfer_ns > 0
)
SELECT
    trace_id, weight, event_id, exposed_transfer_ns AS time_ns, bytes, concat_ws(' ', parallelism, collective) AS place,
    concat(parallelism, ' ', if(bool_and(is_matched) OVER (), '', 'unmatched')) AS detail,
    if(is_matched, NULL, transfer_ns) AS worst_ns,  -- without its peers' traces, all of it may be waiting
    -- Each collective needs the work before it, so not all of that compute can serve.
    transfer_ns - hideable_ns * least(1, 0.7 * free_ns / sum(hideable_ns) OVER (PARTITION BY trace_id, device)) AS new_ns
FROM hideable
JOIN room USING (trace_id, device)
WHERE EXISTS (FROM _sampled_work WHERE phase IN ('backward', 'optimizer') OR category = 'optimizer')
