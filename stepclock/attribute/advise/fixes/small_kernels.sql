-- Chains of eager pointwise kernels in the model, each fused into one. A job that runs Inductor's kernels for a third of
-- such work is compiled already, and so is what a compiled function calls.
WITH chains AS (
    SELECT *
    FROM _pointwise_chains
    WHERE chain_kernels > 1 AND NOT is_on_gradients AND NOT starts_with(coalesce(model_op, ''), 'Compiled')
        AND (SELECT coalesce(sum(dur_ns), 0) FROM _sampled_work WHERE _is_inductors(name))
            < (SELECT sum(dur_ns) / 2 FROM _pointwise_chains)
),
-- transformers looks for packed sequences with aten::diff, and finding none, asks for causal attention. Compiled whole, it
-- cannot look, and passes a mask. Attention then skips no blocks and reads that mask, which takes about 3.4 times as long.
looks_for_packing AS (
    SELECT EXISTS (FROM _sampled_work WHERE model_op = 'aten::diff')
),
masked AS (
    SELECT *
    FROM _sampled_work
    WHERE bucket = 'attention' AND causal AND regexp_matches(name, 'sdpa|flash_(fwd|bwd)|fmha') AND contains(op, 'aten::')
        AND (FROM looks_for_packing)
),
-- Without ops, the trace does not tell whose model it is. The mask then counts only in the worst case.
unknown AS (
    FROM _sampled_work
    WHERE bucket = 'attention' AND op IS NULL AND regexp_matches(name, 'sdpa|pytorch_flash|fmha_cutlass')
        AND EXISTS (FROM chains) AND EXISTS (FROM _sampled_work WHERE category = 'optimizer')
),
-- Where the mask would cost nearly all that fusing saves, the fix is to compile layer by layer, which passes no mask.
way AS (
    SELECT
        CASE
            WHEN 2.4 * sum(dur_ns) < 0.85 * (SELECT sum(dur_ns - _fused_ns(is_largest, largest_ns, chain_ns)) FROM chains)
                THEN 'whole'
            WHEN count(*) > 0 THEN 'by_layer'
            WHEN EXISTS (FROM unknown) THEN 'unknown'
            -- The trace does not tell what the mask would cost, as where attention is yet to be fused.
            WHEN (FROM looks_for_packing) AND EXISTS (FROM _sampled_work WHERE bucket = 'attention' AND causal IS NULL)
                THEN 'unpriced'
        END AS detail
    FROM masked
)
SELECT
    trace_id, weight, event_id, time_ns, bytes, _fused_ns(is_largest, largest_ns, chain_ns) AS new_ns,
    host_start_ns, host_ns, if(is_largest, 1, 0) AS kept,
    concat_ws(': ', phase, coalesce(nullif(chain_ops, ''), 'pointwise kernels')) AS place,
    chain_source AS source, detail
FROM chains, way
UNION ALL BY NAME
SELECT trace_id, weight, event_id, 2.4 * dur_ns AS added_ns FROM masked, way WHERE detail = 'whole'
UNION ALL BY NAME
SELECT trace_id, weight, event_id, 3.4 * dur_ns AS worst_ns FROM unknown
UNION ALL BY NAME
-- Compiling may also fuse the softmax and masks of unfused attention, which has a fix of its own.
SELECT trace_id, weight, event_id, dur_ns / 3 AS best_ns
FROM _sampled_work
WHERE category = 'unfused' AND _is_eager(name) AND EXISTS (FROM chains)
