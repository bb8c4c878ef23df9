-- The iterations of a server or of a loop that generates text: their batches, their split and their limits.

-- What the report `serving` overrides. The batch and the length of a request, where the markers do not say:
CREATE MACRO _given_batch() AS NULL::BIGINT;
CREATE MACRO _given_context() AS NULL::BIGINT;

-- One GPU's share of the model, and its peaks. costs.py explains the fields.
CREATE MACRO _served() AS NULL::STRUCT(
    dense_bytes DOUBLE, dense_flop DOUBLE, head_flop DOUBLE, expert_bytes DOUBLE, expert_flop DOUBLE, expert_odds DOUBLE,
    replicas DOUBLE, kv_bytes DOUBLE, prefill_pair_flop DOUBLE, decode_pair_flop DOUBLE, window_tokens DOUBLE,
    windowed_share DOUBLE, bytes_per_ns DOUBLE, dense_flop_per_ns DOUBLE, expert_flop_per_ns DOUBLE,
    attention_flop_per_ns DOUBLE, dense_value_bytes DOUBLE, expert_value_bytes DOUBLE, kv_value_bytes DOUBLE
);

-- The narrowest format that a GEMM's name gives away. Marlin's and Machete's weights may also have 8 bits.
CREATE MACRO _gemm_format(name) AS
CASE
    WHEN regexp_matches(name, '(?i)nvfp4|ue4m3') THEN 'nvfp4'
    WHEN regexp_matches(name, '(?i)fp4|e2m1') THEN 'mxfp4'
    WHEN regexp_matches(name, '(?i)marlin|machete|awq|gptq|w4a|int4|4bit') THEN 'int4'
    WHEN regexp_matches(name, '(?i)fp8|float8|e4m3|a8w8|w8a8|Cijk_\w+_F8|nvjet_(sm\d+_)?qq') THEN 'fp8'
END;

-- Whether the name of a kernel of attention, or of one that writes the cache, shows a cache of 8 bits.
CREATE MACRO _shows_fp8_cache(bucket, category, name) AS
(bucket = 'attention' OR category = 'kv_cache') AND regexp_matches(name, '(?i)fp8([^k]|$)|Fp8KVCacheDataType\)[1-9]|e4m3|e5m2');

-- The steps that have a kind, and those of a trace that shows no training. With --batch, those are taken to decode.
CREATE TEMP TABLE _inference_steps AS
SELECT
    run, rank, cycle, trace_id, device, step, s.end_ns - s.start_ns AS wall_ns, if(s.kind IS NULL, step, iteration) AS iteration,
    coalesce(s.kind, if(_given_batch() IS NULL OR source IN ('serving', 'forward'), NULL, 'decode')) AS kind,
    b.* EXCLUDE (trace_id, device, step, iteration, kind)
FROM _steps AS s
JOIN _scope USING (trace_id, device)
LEFT JOIN _step_batches AS b USING (trace_id, device, step)
WHERE is_chosen AND by_step AND (
    s.kind IS NOT NULL OR trace_id NOT IN (
        SELECT trace_id
        FROM _held_totals
        JOIN _classes USING (trace_id, class_id)
        WHERE phase IN ('backward', 'optimizer') OR category = 'optimizer'
    )
);

-- The time of each step by part. A pass runs from its first product to its last, which gives the logits. Sampling is
-- mostly general kernels, and is known by coming after that.
CREATE VIEW _inference_parts AS
WITH work AS MATERIALIZED (
    SELECT
        trace_id, device, step, event_id, k.bucket, category, start_ns, start_ns + dur_ns AS end_ns,
        coalesce(is_drafted OR pass = 'draft', false) AS is_draft,
        _multiplies(k.bucket, category) AS is_product
    FROM _kernels AS k
    JOIN _classes USING (trace_id, class_id)
    JOIN _inference_steps USING (trace_id, device, step)
    LEFT JOIN _drafted_work USING (trace_id, event_id)
),
passes AS (
    SELECT
        trace_id, device, step, min(start_ns) AS first_ns, max(end_ns) AS last_ns,
        max(start_ns) FILTER (NOT is_draft) AS logits_ns
    FROM work
    WHERE is_product
    GROUP BY ALL
),
work_parts AS (
    SELECT
        trace_id, event_id,
        CASE
            WHEN is_draft THEN 'draft'
            WHEN bucket IN ('attention', 'comm') THEN bucket
            WHEN category IN ('moe', 'moe_gemm') THEN 'experts'
            WHEN category = 'gemm' THEN 'gemm'
            WHEN category = 'sampling' OR (bucket = 'compute' AND start_ns > logits_ns) THEN 'sampling'
        END AS part
    FROM work
    LEFT JOIN passes USING (trace_id, device, step)
)
SELECT
    trace_id, device, step,
    CASE
        WHEN s.bucket <> 'idle' THEN coalesce(part, if(s.bucket IN ('attention', 'comm'), s.bucket, 'rest'))
        WHEN s.start_ns BETWEEN first_ns AND last_ns - 1 THEN 'launch_gaps'
        ELSE 'scheduler'
    END AS part,
    sum(dur_ns)::BIGINT AS part_ns
FROM _segments AS s
SEMI JOIN _inference_steps USING (trace_id, device, step)
LEFT JOIN work_parts USING (trace_id, event_id)
LEFT JOIN passes USING (trace_id, device, step)
GROUP BY ALL;

-- The batch of each iteration, completed from the flags. A prompt is as long as the context.
CREATE VIEW _iteration_batches AS
WITH counted AS (
    SELECT
        * REPLACE (
            coalesce(prefill_requests, CASE kind WHEN 'prefill' THEN _given_batch() WHEN 'decode' THEN 0 END) AS prefill_requests,
            coalesce(decode_requests, if(kind = 'decode', _given_batch(), NULL)) AS decode_requests
        )
    FROM _inference_steps
    WHERE step = iteration
),
completed AS (
    SELECT
        * REPLACE (
            coalesce(prefill_tokens, if(kind = 'decode', 0, prefill_requests * _given_context())) AS prefill_tokens,
            coalesce(decode_tokens, if(pass IS NULL, decode_requests, NULL)) AS decode_tokens,
            coalesce(decode_kv_tokens, decode_requests * _given_context()) AS decode_kv_tokens
        )
    FROM counted
)
SELECT
    * EXCLUDE (wall_ns, iteration, label) REPLACE (
        coalesce(requests, prefill_requests + decode_requests) AS requests,
        prefill_tokens + decode_tokens AS tokens,
        -- A prompt may follow a cached prefix or an earlier chunk, so this is the least that it can be.
        coalesce(prefill_kv_tokens, prefill_tokens) AS prefill_kv_tokens,
        coalesce(prefill_kv_tokens, prefill_tokens) + decode_kv_tokens AS kv_tokens
    )
FROM completed;

-- The keys that the first `length` tokens of a request see in all, through a window or, with NULL, without one.
CREATE MACRO _keys_seen(length, reach) AS
length * least(length, reach) - least(length, reach) * (least(length, reach) - 1) / 2;

-- For a group of requests, taken to be equally long: its query-key pairs in such a layer, and the keys that it reads.
CREATE MACRO _group_pairs(requests, tokens, kv_tokens, reach) AS
if(requests > 0, requests * (
    _keys_seen(kv_tokens / requests, reach) - _keys_seen(greatest(kv_tokens - tokens, 0) / requests, reach)
), 0);
CREATE MACRO _group_keys(requests, tokens, kv_tokens, reach) AS
if(kv_tokens IS NULL, NULL, least(kv_tokens, requests * (reach - 1) + tokens));

CREATE MACRO _over_layers(in_full, in_window) AS
if(_served().windowed_share > 0, in_full + _served().windowed_share * (least(in_full, in_window) - in_full), in_full);

CREATE MACRO _mean_pairs(requests, tokens, kv_tokens, stated_pairs) AS
if(kv_tokens IS NULL, NULL, _over_layers(
    coalesce(stated_pairs, _group_pairs(requests, tokens, kv_tokens, NULL)),
    _group_pairs(requests, tokens, kv_tokens, _served().window_tokens)
));

-- The bytes and FLOPs of each part of an iteration. Where the markers do not count the tokens, a request has one.
CREATE VIEW _iteration_costs AS
WITH sized AS (
    SELECT
        *, _served() AS model, coalesce(tokens, requests) AS least_tokens,
        coalesce(decode_tokens, decode_requests) AS least_decode_tokens
    FROM _iteration_batches
)
SELECT
    trace_id, device, step,
    if(requests > 0, model.dense_bytes, NULL) AS gemm_bytes,
    model.dense_flop * least_tokens + model.head_flop * coalesce(prefill_requests + decode_tokens, requests) AS gemm_flop,
    model.expert_bytes * (1 - pow(1 - model.expert_odds, least_tokens * model.replicas)) AS experts_bytes,
    model.expert_flop * least_tokens AS experts_flop,
    model.kv_bytes * _over_layers(
        kv_tokens,
        _group_keys(prefill_requests, prefill_tokens, prefill_kv_tokens, model.window_tokens)
        + _group_keys(decode_requests, least_decode_tokens, decode_kv_tokens, model.window_tokens)
    ) * if(kv_tokens IS NULL, NULL, 1) AS attention_bytes,
    model.prefill_pair_flop * _mean_pairs(prefill_requests, prefill_tokens, prefill_kv_tokens, prefill_pairs)
    + model.decode_pair_flop * _mean_pairs(decode_requests, least_decode_tokens, decode_kv_tokens, decode_pairs)
        AS attention_flop
FROM sized;

-- The least times that those allow.
CREATE VIEW _iteration_limits AS
WITH costed AS (
    SELECT
        *, _served().bytes_per_ns AS rate,
        gemm_flop / _served().dense_flop_per_ns AS gemm_math_ns,
        experts_flop / _served().expert_flop_per_ns AS experts_math_ns,
        attention_flop / _served().attention_flop_per_ns AS attention_math_ns
    FROM _iteration_costs
),
-- Experts that run one by one, or as a batched product, are plain GEMMs in the trace. Their limit then goes with those.
expert_steps AS (
    SELECT DISTINCT trace_id, device, step, true AS shows_experts
    FROM _owned
    JOIN _classes USING (trace_id, class_id)
    WHERE category = 'moe_gemm'
)
SELECT
    trace_id, device, step,
    gemm_bytes + experts_bytes AS weight_bytes, attention_bytes AS kv_bytes,
    gemm_flop + experts_flop + coalesce(attention_flop, 0) AS flop, attention_flop,
    (weight_bytes + coalesce(kv_bytes, 0)) / rate AS read_ns,
    gemm_math_ns + experts_math_ns + coalesce(attention_math_ns, 0) AS math_ns,
    greatest(read_ns, math_ns) AS floor_ns,
    greatest(attention_bytes / rate, attention_math_ns) AS attention_floor_ns,
    if(shows_experts, greatest(experts_bytes / rate, experts_math_ns), NULL) AS experts_floor_ns,
    greatest(gemm_bytes / rate, gemm_math_ns)
    + if(shows_experts, 0, greatest(experts_bytes / rate, experts_math_ns)) AS gemm_floor_ns
FROM costed
LEFT JOIN expert_steps USING (trace_id, device, step);

CREATE TEMP TABLE _iterations AS
WITH timed AS (
    SELECT
        trace_id, device, iteration AS step, sum(part_ns)::BIGINT AS wall_ns,
        count(DISTINCT s.step) FILTER (pass = 'draft') AS draft_passes,
        sum(if(part = 'attention', part_ns, 0))::BIGINT AS attention_ns,
        sum(if(part = 'experts', part_ns, 0))::BIGINT AS experts_ns,
        sum(if(part = 'gemm', part_ns, 0))::BIGINT AS gemm_ns,
        sum(if(part = 'comm', part_ns, 0))::BIGINT AS comm_ns,
        sum(if(part = 'sampling', part_ns, 0))::BIGINT AS sampling_ns,
        sum(if(part = 'draft', part_ns, 0))::BIGINT AS draft_ns,
        sum(if(part = 'rest', part_ns, 0))::BIGINT AS rest_ns,
        sum(if(part = 'launch_gaps', part_ns, 0))::BIGINT AS launch_gaps_ns,
        sum(if(part = 'scheduler', part_ns, 0))::BIGINT AS scheduler_ns
    FROM _inference_steps AS s
    JOIN _inference_parts USING (trace_id, device, step)
    GROUP BY trace_id, device, iteration
    HAVING bool_or(_is_chosen_step(s.step, trace_id))
)
SELECT
    run, rank, device, cycle, step, kind, requests, tokens, kv_tokens, decode_requests,
    timed.* EXCLUDE (trace_id, device, step), unprofiled_ns,
    l.* EXCLUDE (trace_id, device, step), trace_id
FROM _iteration_batches
JOIN timed USING (trace_id, device, step)
JOIN _iteration_limits AS l USING (trace_id, device, step)
LEFT JOIN _timed_passes USING (run, rank, kind, requests, tokens);

-- One row per iteration of inference and device: a step, joined with its draft passes under speculative decoding. The
-- nine parts, from `attention_ns` to `scheduler_ns`, add up to `wall_ns`. Bytes, FLOPs and limits are one GPU's, and are
-- NULL outside the report `serving`, which knows the model.
--   kind: prefill, decode or mixed; NULL where nothing says
--   requests: the requests in its batch
--   tokens: their new tokens; under speculative decoding those that were verified, accepted or not
--   kv_tokens: the tokens that they have in the KV cache, with the new ones
--   decode_requests: those of the requests that are past their prompt
--   draft_passes: the draft passes that have a marker of their own
--   experts_ns: the experts' GEMMs, and routing tokens to them
--   gemm_ns: the other GEMMs
--   sampling_ns: the kernels of sampling, and all compute after the logits
--   draft_ns: all work of a draft model. The other parts are the served model's, and so the verify pass
--   rest_ns: all other work, such as norms, RoPE and copies
--   launch_gaps_ns: idle time within a pass, from its first product to its last
--   scheduler_ns: idle time between passes
--   unprofiled_ns: the median of the steps of its kind and size that `record --forward` timed without the profiler
--   weight_bytes: the weights that it must read, with the experts that evenly routed tokens are expected to touch
--   kv_bytes: the KV cache that it must read
--   flop: the FLOPs of its products
--   attention_flop: those of attention alone
--   read_ns: the time of those bytes at the memory's peak
--   math_ns: the time of those FLOPs at the matrix peak
--   floor_ns: the least time that they allow, which is the larger of the two
--   attention_floor_ns: the same for attention alone
--   experts_floor_ns: the same for the experts; NULL where no kernel is known as theirs, and they count as other GEMMs
--   gemm_floor_ns: the same for the other GEMMs
CREATE VIEW serving_steps AS
SELECT * FROM _iterations;

-- The report `serving`: one row per rank, kind and band of batch sizes, with the means of `serving_steps`.
--   kind: prefill, decode or mixed; NULL where nothing says
--   band: the power of two that its batches reach at most; they are above half of that
--   fewest_requests: the smallest of those batches
--   most_requests: the largest
--   requests: as in `serving_steps`
--   tokens: as in `serving_steps`
--   kv_tokens: as in `serving_steps`
--   p50_ns: the median step
--   p99_ns: the 99th percentile, interpolated
--   tokens_per_s: the new tokens over the steps' time
--   draft_passes: as in `serving_steps`
--   experts_ns: as in `serving_steps`
--   gemm_ns: as in `serving_steps`
--   sampling_ns: as in `serving_steps`
--   draft_ns: as in `serving_steps`
--   rest_ns: as in `serving_steps`; it also takes the rounding, so that the parts add up
--   launch_gaps_ns: as in `serving_steps`
--   scheduler_ns: as in `serving_steps`
--   unprofiled_ns: as in `serving_steps`
--   weight_bytes: as in `serving_steps`
--   kv_bytes: as in `serving_steps`
--   flop: as in `serving_steps`
--   bound: memory or compute, whichever sets `floor_ns`
--   floor_ns: as in `serving_steps`
--   attention_floor_ns: as in `serving_steps`
--   experts_floor_ns: as in `serving_steps`
--   gemm_floor_ns: as in `serving_steps`
CREATE VIEW serving_bands AS
WITH means AS (
    SELECT
        run, rank, kind, if(requests > 0, pow(2, ceil(log2(greatest(requests, 1)))), requests)::BIGINT AS band,
        min(requests) AS fewest_requests, max(requests) AS most_requests, count(DISTINCT (cycle, step)) AS steps,
        _mean_of_all(requests) AS requests, _mean_of_all(tokens) AS tokens, _mean_of_all(kv_tokens) AS kv_tokens,
        avg(wall_ns)::BIGINT AS wall_ns, median(wall_ns)::BIGINT AS p50_ns, quantile_cont(wall_ns, 0.99)::BIGINT AS p99_ns,
        1e9 * _mean_of_all(tokens) / avg(wall_ns) AS tokens_per_s, avg(draft_passes) AS draft_passes,
        floor(avg(COLUMNS('^(attention|experts|gemm|comm|sampling|draft|rest|launch_gaps|scheduler)_ns$')))::BIGINT,
        _mean_of_all(unprofiled_ns)::BIGINT AS unprofiled_ns,
        try_cast(_mean_of_all(weight_bytes) AS BIGINT) AS weight_bytes,
        try_cast(_mean_of_all(kv_bytes) AS BIGINT) AS kv_bytes, _mean_of_all(flop) AS flop,
        CASE WHEN avg(read_ns) >= avg(math_ns) THEN 'memory' WHEN avg(read_ns) < avg(math_ns) THEN 'compute' END AS bound,
        try_cast(_mean_of_all(floor_ns) AS BIGINT) AS floor_ns,
        try_cast(_mean_of_all(attention_floor_ns) AS BIGINT) AS attention_floor_ns,
        try_cast(_mean_of_all(experts_floor_ns) AS BIGINT) AS experts_floor_ns,
        try_cast(_mean_of_all(gemm_floor_ns) AS BIGINT) AS gemm_floor_ns
    FROM _iterations AS i
    GROUP BY run, rank, kind, band
)
SELECT * REPLACE (
    wall_ns - attention_ns - experts_ns - gemm_ns - comm_ns - sampling_ns - draft_ns - launch_gaps_ns - scheduler_ns AS rest_ns
)
FROM means;
