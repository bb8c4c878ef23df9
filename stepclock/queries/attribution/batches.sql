-- The batch that a step of inference ran, from the text of its marker.
--   vLLM          execute_new_1_cached_8, execute_context_1(512)_generation_8(8), and with details
--                 execute_520_context_1(sq512sk512sqsq262144sqsk262144)_generation_8(sq8sk9000sqsq8sqsk9000)
--   SGLang        step[DECODE bs=8], step[EXTEND bs=1 toks=512], and with details c=1 g=8 c_sq=512 g_sk=9000 …
--   TensorRT-LLM  [Executor] _forward_step 7: 1 ctx reqs, 512 ctx tokens, 8 gen reqs
--   stepclock     forward[decode bs=8 toks=8 kv=9000]
-- Over a group of requests, sq sums the new tokens, sk the lengths with those tokens, and sqsq and sqsk their products.
-- Only SGLang's verify pass gives the lengths without the new tokens.

CREATE MACRO _number_after(label, prefix) AS
try_cast(regexp_extract(label, '(?:' || prefix || ')(\d{1,17})', 1) AS BIGINT);

CREATE MACRO _number_before(label, suffix) AS try_cast(regexp_extract(label, '(\d{1,17}) ' || suffix, 1) AS BIGINT);

-- The query-key pairs under a causal mask: each new token sees the older ones and itself.
CREATE MACRO _causal_pairs(label, vllm_group, sglang_group) AS
_number_after(label, vllm_group || '_\d+\(\w*sqsk| ' || sglang_group || '_sqsk=')
- (
    _number_after(label, vllm_group || '_\d+\(\w*sqsq| ' || sglang_group || '_sqsq=')
    - _number_after(label, vllm_group || '_\d+\(sq| ' || sglang_group || '_sq=')
) // 2;

-- One row per label that has a kind. What the label does not say is NULL.
CREATE TEMP TABLE _label_batches AS
WITH stated AS (
    SELECT
        label, kind, _speculative_pass(label) AS pass,
        _number_after(label, '[\[ _]bs=') AS whole_requests,
        _number_after(label, ' toks=') AS whole_tokens,
        _number_after(label, ' kv=') AS whole_kv,
        coalesce(_number_after(label, '^execute_\w*context_|^execute_new_| c='), _number_before(label, 'ctx reqs')) AS c,
        coalesce(_number_after(label, '_generation_|_cached_| g='), _number_before(label, 'gen reqs')) AS g,
        coalesce(_number_after(label, '_context_\d+\((?:sq)?| c_sq='), _number_before(label, 'ctx tokens')) AS c_sq,
        _number_after(label, '_generation_\d+\((?:sq)?| g_sq=') AS g_sq,
        _number_after(label, '_context_\d+\(sq\d+sk| c_sk=') AS c_sk,
        _number_after(label, '_generation_\d+\(sq\d+sk| g_sk=') + if(pass = 'verify', coalesce(g_sq, 0), 0) AS g_sk
    FROM (SELECT DISTINCT label, kind FROM _steps WHERE kind IS NOT NULL)
),
-- A draft model catches up on accepted tokens in the shape of a prefill, and that is still decoding.
grouped AS (
    SELECT
        label, pass, whole_requests,
        CASE kind WHEN 'decode' THEN 0 WHEN 'prefill' THEN coalesce(c, whole_requests) ELSE c END AS prefill_requests,
        CASE kind WHEN 'prefill' THEN 0 WHEN 'decode' THEN coalesce(g, whole_requests) ELSE g END AS decode_requests,
        if(kind = 'decode', 0, coalesce(c_sq, whole_tokens)) AS prefill_tokens,
        CASE
            WHEN kind = 'prefill' THEN 0
            WHEN kind = 'mixed' THEN coalesce(g_sq, decode_requests)
            ELSE coalesce(g_sq, c_sq, whole_tokens, if(pass IS NULL, decode_requests, NULL))
        END AS decode_tokens,
        if(kind = 'decode', 0, coalesce(c_sk, whole_kv)) AS prefill_kv_tokens,
        if(kind = 'prefill', 0, coalesce(g_sk, if(kind = 'decode', coalesce(c_sk, whole_kv), NULL))) AS decode_kv_tokens,
        _causal_pairs(label, 'context', 'c') AS prefill_pairs,
        _causal_pairs(label, 'generation', 'g') + if(pass = 'verify', _number_after(label, ' g_sqsq='), 0) AS decode_pairs
    FROM stated
)
SELECT
    * EXCLUDE (whole_requests), coalesce(whole_requests, prefill_requests + decode_requests) AS requests,
    prefill_tokens + decode_tokens AS tokens, prefill_kv_tokens + decode_kv_tokens AS kv_tokens
FROM grouped;

-- The steps within SGLang's ranges for a draft model, and whether it catches up there. Without details, such a marker looks
-- like any draft's, and before SGLang 1.0 like the served model's.
CREATE VIEW _drafting_steps AS
WITH ranges AS (
    SELECT trace_id, start_ns, dur_ns, name FROM _events WHERE kind = 'annotation' AND name IN ('draft', 'draft_extend')
),
launches AS (
    SELECT trace_id, device, step, launch_ns AS at_ns
    FROM _kernels
    SEMI JOIN ranges USING (trace_id)
    WHERE starts_with(annotation, 'step[')
)
SELECT trace_id, device, step, bool_or(name = 'draft_extend') AS catches_up
FROM _instants_in_spans('launches', 'ranges')
GROUP BY ALL;

-- Each step that has a kind, with its batch. An iteration is one pass of the served model with its draft passes, and has
-- that pass's number. A draft belongs to the pass after it, unless it catches up on the one before.
CREATE VIEW _step_batches AS
WITH passes AS (
    SELECT s.trace_id, s.device, s.step, s.kind, b.* REPLACE (if(catches_up IS NULL, pass, 'draft') AS pass), catches_up
    FROM _steps AS s
    JOIN _label_batches AS b USING (label)
    LEFT JOIN _drafting_steps USING (trace_id, device, step)
)
SELECT
    * EXCLUDE (catches_up),
    CASE
        WHEN pass IS DISTINCT FROM 'draft' THEN step
        WHEN catches_up OR regexp_matches(label, 'EXTEND| toks=| c_sq=') THEN max(if(pass = 'draft', NULL, step)) OVER so_far
        ELSE min(if(pass = 'draft', NULL, step)) OVER to_come
    END AS iteration
FROM passes
WINDOW so_far AS (PARTITION BY trace_id, device ORDER BY step), to_come AS (PARTITION BY trace_id, device ORDER BY step DESC);

-- The forward calls that `stepclock record --forward` timed with the profiler off, by their size.
CREATE VIEW _timed_passes AS
SELECT
    run, try_cast(data ->> 'rank' AS INTEGER) AS rank, data ->> 'step_kind' AS kind,
    try_cast(data ->> 'requests' AS BIGINT) AS requests, try_cast(data ->> 'tokens' AS BIGINT) AS tokens,
    median(try_cast(data ->> 'time_ns' AS DOUBLE)) AS unprofiled_ns
FROM measurements
WHERE measurements.kind = 'step' AND (data ->> 'step_kind') IS NOT NULL
GROUP BY ALL;

-- A mean that is NULL unless every step has the figure.
CREATE MACRO _mean_of_all(figure) AS if(count(figure) = count(*), avg(figure), NULL);
