-- The stages of a pipeline and the microbatches of a step: a stage receives each once going forward, and once going back.
-- `waiting_ns` is the mean over the stages, and `usual_waiting_ns` that of the median one.
WITH received AS (
    SELECT
        rank, max(group_size) AS stages, sum(exposed_ns * weight) AS waiting_ns,
        sum(exposed_ns) / count(DISTINCT coalesce(step, 0)) AS own_waiting_ns,
        count_if(collective IN ('recv', 'send_recv')) / count(DISTINCT coalesce(step, 0)) AS receives
    FROM _sampled_comm
    WHERE parallelism = 'pp'
    GROUP BY rank
)
SELECT
    max(stages) AS stages, greatest(round(min(receives)), 1)::BIGINT AS microbatches, sum(waiting_ns) AS waiting_ns,
    median(own_waiting_ns) AS usual_waiting_ns
FROM received
HAVING max(stages) > 1
