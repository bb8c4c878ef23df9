-- What the trace shows of how the model is served.
WITH timed AS (
    SELECT c.bucket, c.category, c.name, sum(total_ns) AS total_ns
    FROM _owned
    JOIN _classes AS c USING (trace_id, class_id)
    SEMI JOIN _inference_steps USING (trace_id, device, step)
    GROUP BY ALL
),
-- A format counts from a tenth of the time, since the output head keeps 16 bits and can outweigh a small model's layers.
formats AS (
    SELECT category, _gemm_format(name) AS format, sum(total_ns) AS format_ns
    FROM timed
    WHERE category IN ('gemm', 'moe_gemm')
    GROUP BY category, format
    QUALIFY format_ns > 0.1 * sum(format_ns) OVER (PARTITION BY category)
),
-- As vLLM and SGLang describe them. With attention in replicas, SGLang's `attention_tp` is the smaller group.
groups AS (
    SELECT
        min(group_size) FILTER (description IN ('tp:device', 'attention_tp:device')) AS tp,
        max(group_size) FILTER (description = 'pp:device') AS pp,
        max(group_size) FILTER (description IN ('tp:device', 'ep:device', 'moe_ep:device')) AS ep
    FROM process_groups
)
SELECT
    groups.*,
    (SELECT arg_max(format, format_ns) FROM formats WHERE category = 'gemm') AS dense_format,
    (SELECT arg_max(format, format_ns) FROM formats WHERE category = 'moe_gemm') AS expert_format,
    (SELECT any_value('fp8') FROM timed WHERE _shows_fp8_cache(bucket, category, name)) AS kv_format,
    EXISTS (FROM _inference_steps WHERE regexp_matches(label, '^execute_new_[1-9]')) AS may_hide_chunks,
    EXISTS (FROM timed WHERE bucket = 'comm') AS has_comm,
    (SELECT max(world_size) FROM traces) AS world_size
FROM groups
