-- Twice the requests in a decode step, where that would still leave the dense GEMMs bound by reading their weights.
-- Weights of 4 bits are read sooner. All other work doubles, but for the time that any kernel takes. That includes
-- batched products, which are experts. With a model, the experts' products grow only with the experts that are touched.
WITH decoding AS (
    SELECT w.*, requests, coalesce(tokens, requests) AS tokens, category = 'gemm' AND op IS DISTINCT FROM 'aten::bmm' AS is_dense
    FROM _sampled_work AS w
    JOIN _iteration_batches AS b USING (trace_id, device, step)
    WHERE b.kind = 'decode' AND requests > 0 AND (tokens IS NOT NULL OR pass IS NULL)
),
batch AS (
    SELECT round(avg(requests))::BIGINT::VARCHAR AS detail
    FROM decoding
    HAVING bool_or(is_dense) AND count(*) = (SELECT count(*) FROM _sampled_work)
        AND max(tokens) <= if(bool_or(category = 'gemm' AND ends_with(_gemm_format(name), '4')), 16, 64)
)
SELECT
    trace_id, weight, event_id, time_ns, detail,
    greatest(dur_ns - coalesce(_rates().kernel_ns, 2000), 0)
        * coalesce(if(category = 'moe_gemm', pow(1 - _served().expert_odds, tokens * _served().replicas), NULL), 1) AS added_ns
FROM decoding, batch
WHERE NOT is_dense
