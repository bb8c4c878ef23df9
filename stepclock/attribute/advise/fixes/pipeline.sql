-- The stages of a pipeline and the microbatches of a step. A rank receives each from a neighbour once for each of its
-- virtual stages: those are its `turns`. Interleaving also sends them from the last rank to the first, once less.
-- Where peers are not named, the rank with the fewest receives has one neighbour.
-- `waiting_ns` is the mean over the stages, and `usual_waiting_ns` that of the median one.
WITH piped AS (
    SELECT *, count(DISTINCT coalesce(step, 0)) OVER (PARTITION BY rank) AS steps FROM _sampled_comm WHERE parallelism = 'pp'
),
stage_times AS (
    SELECT max(group_size) AS stages, sum(exposed_ns * weight) AS waiting_ns, sum(exposed_ns / steps) AS own_waiting_ns
    FROM piped
    GROUP BY rank
),
links AS (
    SELECT transfer.peer, round(sum(1 / steps))::BIGINT AS receives
    FROM (SELECT *, unnest(coalesce(transfers, [NULL])) AS transfer FROM piped WHERE collective IN ('recv', 'send_recv'))
    WHERE transfer.sends IS NOT true
    GROUP BY rank, transfer.peer
),
schedule AS (
    SELECT
        greatest(if(count(peer) = count(*), max(receives), min(receives)), 1) AS turns, turns - min(receives) AS fewer,
        if(fewer > 0 AND turns % fewer = 0, fewer, turns) AS microbatches
    FROM links
)
SELECT *
FROM schedule, (SELECT max(stages) AS stages, sum(waiting_ns) AS waiting_ns, median(own_waiting_ns) AS usual_waiting_ns FROM stage_times)
WHERE stages > 1
