-- The exposed transfers of a training job's collectives, as far as there is compute to hide them under. Each needs the
-- work before it, so 70% of that compute can serve, less what hides some already. Gradients can be reduced only during
-- the backward pass, which is taken to be two thirds of the work that has no phase.
-- Waiting for other ranks cannot be hidden, and sends are a pipeline's bubble unless they are known to be something else.
-- Tensor parallelism needs each result at once, so at most half of its transfers fit under the products beside them.
WITH room AS (
    SELECT
        trace_id, device, sum(room_ns) AS room_ns,
        sum(room_ns * CASE WHEN phase IN ('backward', 'recompute') THEN 1 WHEN phase IS NULL THEN 2 / 3 ELSE 0 END) AS backward_room_ns
    FROM (SELECT trace_id, event_id, dur_ns * (0.7 - hides_comm::INT) AS room_ns FROM _segments WHERE bucket IN ('attention', 'compute'))
    JOIN _sampled_kernels USING (trace_id, event_id)
    GROUP BY trace_id, device
),
hideable AS (
    SELECT
        *, exposed_transfer_ns * if(parallelism = 'tp', 0.5, 1) AS hideable_ns,
        collective IN ('all_reduce', 'reduce_scatter') AND coalesce(parallelism, 'dp') = 'dp' AS is_of_gradients
    FROM _sampled_comm
    WHERE collective <> 'barrier' AND exposed_transfer_ns > 0
        AND coalesce(parallelism, if(collective IN ('send', 'recv', 'send_recv'), 'pp', '')) <> 'pp'
),
shared AS (
    SELECT
        *, least(sum(if(is_of_gradients, hideable_ns, 0)) OVER of_device, greatest(backward_room_ns, 0)) AS for_gradients_ns,
        if(is_of_gradients, for_gradients_ns, room_ns - for_gradients_ns) AS own_room_ns,
        hideable_ns * least(1, own_room_ns / sum(hideable_ns) OVER (PARTITION BY trace_id, device, is_of_gradients)) AS hidden_ns
    FROM hideable
    JOIN room USING (trace_id, device)
    WINDOW of_device AS (PARTITION BY trace_id, device)
)
SELECT
    trace_id, weight, event_id, exposed_transfer_ns AS time_ns, bytes, concat_ws(' ', parallelism, collective) AS place,
    concat(parallelism, ' ', if(bool_and(is_matched) OVER (), '', 'unmatched')) AS detail, transfer_ns - hidden_ns AS new_ns,
    -- Work that runs side by side slows down. Without its peers' calls, all of a transfer may be waiting.
    transfer_ns - if(is_matched, hidden_ns / 3, 0) AS worst_ns
FROM shared
WHERE hidden_ns > 0 AND EXISTS (FROM _sampled_work WHERE phase IN ('backward', 'optimizer') OR category = 'optimizer')
