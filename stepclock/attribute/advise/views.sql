-- What the fixes in fixes/*.sql read: the work and the host's stalls in a few typical steps.

-- Those steps, and the rates that good kernels reach on their GPU. `advise` fills in these first three.
CREATE VIEW _sampled_steps AS
SELECT
    0::BIGINT AS trace_id, 0 AS rank, 0 AS device, 0 AS step, 0::BIGINT AS host_start_ns, 0::BIGINT AS host_end_ns,
    0::DOUBLE AS weight  -- what to multiply a time by, so that the sum is for the mean step
WHERE false;

-- The syncs that only end the profile, which no fix removes.
CREATE VIEW _closing_syncs AS
SELECT 0::BIGINT AS trace_id, 0::BIGINT AS event_id WHERE false;

-- FLOPs and bytes a nanosecond. `gemm` and `attention` are by dtype.
CREATE MACRO _rates() AS {
    gemm: map([]::VARCHAR[], []::DOUBLE[]), attention: map([]::VARCHAR[], []::DOUBLE[]), memory: NULL::DOUBLE,
    host_link: NULL::DOUBLE, gpu_link: NULL::DOUBLE, kernel_ns: NULL::DOUBLE, has_newer_attention: false
};

-- The time of a good kernel. Its arithmetic and its memory traffic overlap, but not fully.
CREATE MACRO _good_ns(flop, rate, bytes) AS
sqrt(pow(flop / rate, 2) + pow(bytes / _rates().memory, 2)) + _rates().kernel_ns;

-- The most host time that goes with one launch. What precedes that is other code, which no change to the kernel removes.
CREATE MACRO _longest_dispatch_ns() AS 300_000;

-- By a kernel's name: whether it is one of PyTorch's own, or one that Inductor fused.
CREATE MACRO _is_eager(name) AS regexp_matches(name, 'at::native|softmax_warp');
CREATE MACRO _is_inductors(name) AS regexp_matches(name, '^triton_(poi|red|per)_');

CREATE TEMP TABLE _sampled_kernels AS
SELECT k.*, s.rank, s.weight, s.host_start_ns AS step_opens_ns
FROM _kernels AS k
JOIN _sampled_steps AS s ON s.trace_id = k.trace_id AND s.device = k.device AND (s.step = k.step OR s.step IS NULL);

-- The cost of the op call that each piece of work belongs to.
CREATE TEMP TABLE _sampled_costs AS
SELECT trace_id, unnest(event_ids) AS event_id, kind, dtype, shape, causal, m, n, k, time_ns, flop, bytes
FROM _costs_of('_sampled_kernels');

CREATE TEMP TABLE _sampled_sources AS
FROM _launch_sources_of('_sampled_kernels') WHERE source IS NOT NULL;

-- Their shortcuts, as in queries/shortcuts.sql.
CREATE VIEW _without_sampled_costs AS
SELECT unnest(NULL::STRUCT(
    trace_id BIGINT, event_id BIGINT, kind VARCHAR, dtype VARCHAR, shape VARCHAR, causal BOOLEAN, m BIGINT, n BIGINT, k BIGINT,
    time_ns BIGINT, flop DOUBLE, bytes DOUBLE
))
WHERE NOT EXISTS (FROM _details WHERE input_dims IS NOT NULL);

CREATE VIEW _without_sampled_sources AS
SELECT unnest(NULL::STRUCT(trace_id BIGINT, event_id BIGINT, source VARCHAR))
WHERE NOT EXISTS (FROM _events WHERE kind = 'frame');

CREATE VIEW _has_stacks AS
SELECT if(count(source) > 0, 'stacks', NULL) FROM _sampled_sources;

-- Each piece of work with its class and its source, the host's span that dispatched it, and the cost of its op's call.
-- `share` is its part of that call's time.
CREATE TEMP TABLE _sampled_work AS
WITH dispatched AS (  -- before the joins, so that no long name is sorted
    SELECT *, greatest(lag(launch_ns) OVER launched, launch_ns - _longest_dispatch_ns(), step_opens_ns) AS host_start_ns
    FROM _sampled_kernels
    WINDOW launched AS (PARTITION BY trace_id ORDER BY launch_ns, start_ns)
)
SELECT
    w.*, w.dur_ns AS time_ns, c.name, c.kind, c.category, source, launch_ns - host_start_ns AS host_ns,
    o.kind AS op_kind, o.dtype, o.shape, o.causal, o.m, o.n, o.k, w.dur_ns / nullif(o.time_ns, 0) AS share,
    o.flop * share AS flop, o.bytes * share AS bytes
FROM dispatched AS w
JOIN _classes AS c USING (trace_id, class_id)
LEFT JOIN _sampled_sources USING (trace_id, event_id)
LEFT JOIN _sampled_costs AS o USING (trace_id, event_id);

-- Whether most of the model's products are in 32 bits. Attention is left out, since SDPA's math backend makes its own
-- inputs float. A job that has its main products in 16 bits has chosen float for the rest.
CREATE VIEW _precision AS
SELECT sum(if(dtype IN ('fp32', 'tf32'), dur_ns, -dur_ns)) > 0 AS is_float
FROM _sampled_work
WHERE op_kind IN ('gemm', 'conv') AND bucket <> 'attention' AND dtype IS NOT NULL;

-- The syncs and stalls of the threads that launch that work. Garbage collection stops every thread.
CREATE TEMP TABLE _sampled_stalls AS
WITH spans AS (
    SELECT
        trace_id, min(host_start_ns) AS from_ns, max(host_end_ns) AS to_ns,
        sum(weight) / count(DISTINCT coalesce(step, 0)) AS weight
    FROM _sampled_steps
    GROUP BY trace_id
)
SELECT trace_id, event_id, cause, blocks, name, start_ns AS host_start_ns, dur_ns AS host_ns, weight
FROM _stalling_events
JOIN spans USING (trace_id)
ANTI JOIN _closing_syncs USING (trace_id, event_id)
WHERE start_ns >= from_ns AND start_ns < to_ns
    AND (cause = 'gc' OR kind = 'other' OR (trace_id, tid) IN (SELECT DISTINCT trace_id, tid FROM _sampled_kernels));

-- Whether the sampled steps train a model, and whether their traces lost so many kernels that idle time may not be real.
-- `signs` has the categories, buckets and phases of their work, and the causes of their stalls.
CREATE TEMP TABLE _sampled_traits AS
SELECT
    list_distinct(list(category) || list(bucket) || list(phase) || (SELECT coalesce(list(cause), []) FROM _sampled_stalls)) AS signs,
    bool_or(phase IN ('backward', 'optimizer') OR category = 'optimizer') AS is_training,
    EXISTS (
        FROM _doubts AS d
        WHERE trace_id IN (SELECT trace_id FROM _sampled_steps) AND (
            doubt = 'lost_graph'
            OR (doubt = 'lost_kernel' AND 100 * events > (SELECT count(*) FROM _kernels AS k WHERE k.trace_id = d.trace_id))
        )
    ) AS has_lost_work
FROM _sampled_work;

-- Each sync with the copy that it completes, if that is what was launched last. Reading a value is a copy and a sync.
CREATE TEMP TABLE _sampled_syncs AS
SELECT
    s.*, w.event_id AS last_work_id, w.source,
    w.category IN ('host_to_device', 'device_to_host') AND s.host_start_ns - w.launch_ns < w.dur_ns + 10_000_000
        AS completes_copy,
    if(completes_copy, w.model_op, NULL) AS op
FROM (SELECT * FROM _sampled_stalls WHERE cause = 'sync') AS s
ASOF LEFT JOIN _sampled_work AS w ON w.trace_id = s.trace_id AND s.host_start_ns >= w.launch_ns;

-- Copies between host and GPU that carry a batch or the like. Shorter ones carry a value, and cost only their sync.
CREATE MACRO _is_bulk_copy(category, dur_ns) AS category IN ('host_to_device', 'device_to_host') AND dur_ns >= 20_000;

-- The updates of an optimizer that is not fused. Its matrix products, as in Muon, cannot be.
CREATE VIEW _unfused_updates AS
SELECT *
FROM _sampled_work
WHERE category = 'optimizer' AND (starts_with(annotation, 'Optimizer.step') OR op IS NULL)
    AND NOT EXISTS (
        FROM _sampled_work WHERE category = 'optimizer' AND regexp_matches(name, '(?i)fused|adam|sgd|lamb_|^triton_')
    );

-- Eager kernels that a compiler would fuse, in chains: those that follow each other on a stream, in one phase.
-- Batch norm and pooling read across the batch or the image first, and stay kernels of their own.
CREATE TEMP TABLE _pointwise_chains AS
WITH classes AS (
    SELECT
        trace_id, class_id,
        category IN ('elementwise', 'copy', 'reduce', 'activation', 'norm', 'loss', 'softmax')
            AND _is_eager(name) AND NOT regexp_matches(name, 'batch_norm|pool')
            AS is_fusable
    FROM _classes
    SEMI JOIN _sampled_steps USING (trace_id)
),
judged AS (
    SELECT
        trace_id, event_id, device, stream, step, phase, start_ns, dur_ns, time_ns, bytes, weight, model_op, source,
        host_start_ns, host_ns, is_fusable,
        max(start_ns) FILTER (bucket = 'attention' OR category IN ('gemm', 'moe_gemm', 'conv')) OVER in_step AS products_ns,
        max(start_ns) FILTER (category = 'optimizer') OVER in_step > products_ns AND start_ns > products_ns AS follows_model
    FROM _sampled_work
    JOIN classes USING (trace_id, class_id)
    WHERE kind <> 'memset' AND category <> 'device_to_device'
    WINDOW in_step AS (PARTITION BY trace_id, device, step)
),
fusable AS (
    SELECT *, dense_rank() OVER (ORDER BY trace_id, device, stream, step, phase, breaks) AS chain_id
    FROM (
        SELECT *, count_if(NOT is_fusable) OVER (PARTITION BY trace_id, device, stream ORDER BY start_ns, event_id) AS breaks
        FROM judged
    )
    WHERE is_fusable
),
chains AS (
    SELECT
        chain_id, count(*) AS chain_kernels, sum(dur_ns) AS chain_ns, arg_max(event_id, (dur_ns, event_id)) AS largest_id,
        max(least(dur_ns, bytes / _rates().memory + _rates().kernel_ns)) AS largest_ns,
        array_to_string(list_sort(list_distinct(list(replace(model_op, 'aten::', '')))), ' ') AS chain_ops,
        arg_max(source, (dur_ns, event_id)) AS chain_source
    FROM fusable
    GROUP BY chain_id
)
SELECT
    *, event_id = largest_id AS is_largest,
    -- Without phases, a training loop's passes over its gradients are the chains far longer than any in a layer, and
    -- those after the step's last product. The first of these still belongs to the backward pass.
    coalesce(
        phase = 'optimizer',
        (chain_kernels >= 100 AND EXISTS (FROM _sampled_work WHERE category = 'optimizer'))
            OR breaks > min(breaks) FILTER (follows_model) OVER (PARTITION BY trace_id, device, stream, step),
        false
    ) AS is_on_gradients
FROM fusable
JOIN chains USING (chain_id);

-- A fused chain moves about as many bytes as its largest kernel did, and some more for each further input. It takes
-- that kernel's place, and no longer than that kernel did.
CREATE MACRO _fused_ns(is_largest, largest_ns, chain_ns) AS
if(is_largest, largest_ns + 0.1 * (chain_ns - largest_ns), 0);

-- The changes that keep some copies from holding the host: their own calls and the syncs that complete them return at once.
CREATE MACRO _unblocked(copy_table) AS TABLE
SELECT c.trace_id, c.weight, e.event_id AS sync_id, e.start_ns AS host_start_ns, e.dur_ns AS host_ns, 0 AS kept
FROM query_table(copy_table) AS c
JOIN _sampled_calls AS e ON e.trace_id = c.trace_id AND e.event_id = c.launch_id
UNION ALL
SELECT trace_id, weight, event_id, host_start_ns, host_ns, 0
FROM _sampled_syncs
WHERE completes_copy AND (trace_id, last_work_id) IN (SELECT trace_id, event_id FROM query_table(copy_table));

CREATE TEMP TABLE _sampled_calls AS
SELECT trace_id, event_id, start_ns, dur_ns
FROM _events
SEMI JOIN (SELECT trace_id, launch_id AS event_id FROM _sampled_kernels WHERE bucket = 'memory') USING (trace_id, event_id)
WHERE kind = 'call';

-- Each collective, send and receive, with how much of its transfer is exposed: waiting comes first.
CREATE TEMP TABLE _sampled_comm AS
WITH exposed AS (
    SELECT trace_id, event_id, sum(dur_ns) AS exposed_ns FROM _segments WHERE bucket = 'comm' GROUP BY ALL
)
SELECT
    trace_id, event_id, k.rank, k.device, k.step, weight, collective, parallelism, group_name, group_size, bytes, transfers,
    wait_ns IS NOT NULL AS is_matched, k.dur_ns - coalesce(wait_ns, 0) AS transfer_ns, coalesce(exposed_ns, 0) AS exposed_ns,
    least(coalesce(exposed_ns, 0), transfer_ns) AS exposed_transfer_ns
FROM _sampled_kernels AS k
JOIN _waited_calls USING (trace_id, event_id)
LEFT JOIN exposed USING (trace_id, event_id);

-- The products of the served model in steps of inference, by the part that has a limit in `serving`. `explained` is the
-- share of that part's time that good kernels would need: they reach about 75% of their limit while decoding, and 60%
-- otherwise. Without a model, it is taken to be 70%.
CREATE TEMP TABLE _served_work AS
WITH parted AS (
    SELECT
        w.*, s.kind AS step_kind,
        -- CUTLASS kernels share one name, and differ in their template arguments.
        left(regexp_extract(name, '^(?:void )?(?:cutlass::(?:device_kernel|Kernel2?)<(?:\w+::enable_\w+<)?)?([^<>(]*)', 1), 70) AS place,
        CASE WHEN bucket = 'attention' THEN 'attention' WHEN category = 'moe_gemm' THEN 'experts' ELSE 'gemm' END AS part,
        CASE part WHEN 'attention' THEN attention_floor_ns WHEN 'experts' THEN experts_floor_ns ELSE gemm_floor_ns END
            AS part_floor_ns
    FROM _sampled_work AS w
    JOIN _iteration_batches AS s USING (trace_id, device, step)
    JOIN _iteration_limits USING (trace_id, device, step)
    ANTI JOIN _drafted_work USING (trace_id, event_id)
    WHERE s.kind IS NOT NULL AND _multiplies(bucket, category)
)
SELECT
    *, part_floor_ns IS NOT NULL AS has_limit, part_floor_ns * dur_ns / sum(dur_ns) OVER of_part AS floor_ns,
    start_ns = max(start_ns) OVER (PARTITION BY trace_id, device, step) AS is_last,
    least(1, coalesce(
        (part_floor_ns / if(step_kind = 'decode', 0.75, 0.6) + count(*) OVER of_part * coalesce(_rates().kernel_ns, 0))
        / nullif(sum(dur_ns) OVER of_part, 0),
        0.7
    )) AS explained
FROM parted
WINDOW of_part AS (PARTITION BY trace_id, device, step, part);

-- The one of those parts that is the most time above its limit, in the mean step.
CREATE VIEW _furthest_part AS
SELECT part, sum(dur_ns * weight) AS part_ns, sum(floor_ns * weight) AS floor_ns
FROM _served_work
WHERE has_limit
GROUP BY part
HAVING sum((dur_ns - _served_work.floor_ns) * weight) > 0
ORDER BY sum((dur_ns - _served_work.floor_ns) * weight) DESC, part
LIMIT 1;
