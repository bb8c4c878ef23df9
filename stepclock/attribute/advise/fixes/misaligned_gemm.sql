-- Tensor cores want rows of whole 16 bytes. With a side that is no such multiple, the library falls back to kernels that
-- say so in their names, or at least run at under half of a good one's rate.
WITH odd AS (
    SELECT
        *, list_filter([n, k, m], lambda side: side > 8 AND side % if(dtype = 'tf32', 4, 8) <> 0) AS sides,
        _good_ns(flop, _rates().gemm[dtype], bytes) AS good_ns
    FROM _sampled_work
    WHERE category IN ('gemm', 'moe_gemm') AND coalesce(dtype, 'bf16') IN ('bf16', 'fp16', 'tf32')
),
slow AS (
    SELECT *
    FROM odd
    WHERE if(dtype = 'tf32', regexp_matches(name, 'align[12]\b'), regexp_matches(name, '(bf16|f16|h\d+gemm).*align[124]\b'))
        OR (len(sides) > 0 AND dur_ns > 2 * good_ns + 20_000)
),
-- The number of tokens may be odd too, and does no harm. The side to pad is the one that most of the time has.
culprit AS (
    SELECT arg_max(side, (total_ns, side))::BIGINT AS side
    FROM (SELECT side, sum(dur_ns) AS total_ns FROM (SELECT unnest(sides) AS side, dur_ns FROM slow) GROUP BY side)
),
named AS (
    SELECT
        side,
        EXISTS (
            FROM _sampled_work WHERE category IN ('embedding', 'loss') AND regexp_matches(shape, '(^|\D)' || side || '($|\D)')
        ) AND side > 1000 AS is_vocabulary
    FROM culprit
)
SELECT
    trace_id, weight, event_id, time_ns, source, concat_ws(' ', model_op, shape) AS place,
    coalesce(good_ns, dur_ns / 4) AS new_ns, if(is_vocabulary, 'vocabulary ', 'size ') || side AS detail
FROM slow, named
