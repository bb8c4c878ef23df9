-- The FLOPs and bytes of each call of an op, from the inputs that it recorded.

-- What only a kernel's name shows: whether floats ran on tensor cores, and the dtype of a list of tensors.
-- Comm, and copies to or from the host, are bound by a link and have no cost here.
CREATE TEMP TABLE _costed_classes AS
SELECT
    trace_id, class_id, regexp_matches(name, '(?i)[tx]f32|s1688|tensorop|nvjet|_S_MX_') AS is_tf32,
    contains(name, 'multi_tensor_apply') AS is_foreach,
    nullif(regexp_extract(
        name, '(?:Functor\w*|CatArray\w*|::Copy)<(?:[\w:() ]*::)?(OpaqueType<\du>|BFloat16|Half|float|double|long|int|bool)', 1
    ), '') AS kernel_type,
    named_types
FROM _classes
LEFT JOIN _named_types USING (trace_id, class_id)
WHERE bucket <> 'comm' AND category NOT IN ('host_to_device', 'device_to_host');

-- One row per call of a listed op whose inputs give its cost. `work_table` names a table, view or CTE with the columns
-- of `_kernels`. If it also has `op_trace_id`, the op is read from that trace, such as the capture of a CUDA graph.
-- The formulas run once for each distinct signature: an op with its inputs.
--   trace_id, device, step, phase, bucket: of its work
--   op_trace_id, op_id, op: the op
--   replay_id: the `launch_id` of the graph that replayed it; NULL where the op launched its own work
--   event_ids: its work
--   kind: gemm, attention, conv, pointwise, copy, reduce, norm, softmax, loss, embedding, index, pool or optimizer
--   dtype: of its inputs; tf32 for a product of floats that ran on tensor cores
--   shape, causal, flop, bytes, read_bytes, written_bytes, is_estimate: as in `roofline_calls`
--   twin_bytes: what is not read after all if two like inputs are one tensor, as in x * x. A trace does not say
--   is_backward: whether it is the backward op of attention or a convolution
--   m, n, k, batch: of a GEMM, or of the GEMM that a convolution is. Attention has only `batch`
--   groups: of a grouped GEMM
--   start_ns, time_ns: when its first work started, on the trace's clock, and the summed duration of its work
CREATE MACRO _costs_of(work_table) AS TABLE
WITH cost_work AS MATERIALIZED (
    SELECT
        trace_id, event_id, device, step, phase, bucket, class_id, start_ns, dur_ns, launch_id, launch_ns, op, op_id,
        coalesce(op_trace_id, trace_id) AS op_trace_id
    FROM (FROM query_table(work_table) UNION ALL BY NAME SELECT NULL::BIGINT AS op_trace_id WHERE false)
    WHERE op_id IS NOT NULL
),
cost_listed AS MATERIALIZED (
    SELECT * FROM (SELECT DISTINCT op FROM cost_work) JOIN _costed_ops ON listed_op = _listed_op(op)
),
cost_events AS MATERIALIZED (
    FROM _events AS e SEMI JOIN cost_work AS w ON w.op_trace_id = e.trace_id AND w.op_id = e.event_id WHERE kind = 'op'
),
cost_ops AS MATERIALIZED (
    SELECT
        e.trace_id AS op_trace_id, e.event_id AS op_id, e.name AS op, e.start_ns AS op_start_ns,
        e.start_ns + e.dur_ns AS op_end_ns, input_dims, input_strides, input_types, concrete_inputs,
        hash(e.name, input_dims, input_strides, input_types, concrete_inputs) AS inputs_hash
    FROM cost_events AS e
    JOIN _details USING (trace_id, detail_id)
    WHERE input_dims IS NOT NULL
),
cost_grids AS (
    SELECT trace_id, event_id, launch_grid[1] AS blocks
    FROM _detailed_events
    SEMI JOIN (FROM cost_work JOIN _costed_classes USING (trace_id, class_id) WHERE is_foreach) USING (trace_id, event_id)
    WHERE kind = 'kernel'
),
cost_calls AS MATERIALIZED (
    SELECT *, hash(inputs_hash, kernel_type, named_types, blocks, most_blocks) AS signature
    FROM (
        SELECT
            trace_id, device, op_trace_id, op_id, op, inputs_hash,
            if(op_trace_id = trace_id AND launch_ns BETWEEN op_start_ns AND op_end_ns, NULL, launch_id) AS replay_id,
            list(event_id) AS event_ids, min(step) AS step, any_value(phase) AS phase, min(bucket) AS bucket,
            min(start_ns) AS start_ns, sum(dur_ns)::BIGINT AS time_ns, bool_or(is_tf32) AS is_tf32,
            min(kernel_type) AS kernel_type, sum(blocks) AS blocks, max(blocks) AS most_blocks,
            arg_max(named_types, if(input_types IS NULL AND named_types IS NOT NULL, dur_ns, NULL)) AS named_types
        FROM cost_work
        JOIN cost_ops USING (op_trace_id, op_id, op)
        JOIN _costed_classes USING (trace_id, class_id)
        LEFT JOIN cost_grids USING (trace_id, event_id)
        GROUP BY ALL
    )
),
cost_signatures AS MATERIALIZED (
    SELECT * EXCLUDE (inputs_hash, listed_op)
    FROM (SELECT DISTINCT signature, inputs_hash, kernel_type, named_types, blocks, most_blocks FROM cost_calls)
    JOIN (SELECT DISTINCT ON (inputs_hash) * EXCLUDE (op_trace_id, op_id, op_start_ns, op_end_ns) FROM cost_ops)
        USING (inputs_hash)
    JOIN cost_listed USING (op)
),
cost_typed AS MATERIALIZED (
    FROM cost_signatures WHERE input_types IS NOT NULL UNION ALL FROM _with_named_types('cost_signatures')
),
cost_inputs AS MATERIALIZED (
    FROM _with_inputs('cost_typed')
),
cost_figures AS (
    FROM _gemm_costs('cost_inputs')
    UNION ALL BY NAME FROM _conv_costs('cost_inputs')
    UNION ALL BY NAME FROM _attention_costs('cost_inputs')
    UNION ALL BY NAME FROM _streaming_costs('cost_inputs')
    UNION ALL BY NAME FROM _list_costs('cost_inputs')
    UNION ALL BY NAME FROM _inductor_costs('cost_inputs')
)
SELECT
    trace_id, device, step, phase, bucket, op_trace_id, op_id, op, replay_id, event_ids, kind,
    if(dtype = 'fp32' AND is_tf32 AND _is_product(kind), 'tf32', dtype) AS dtype, shape, causal,
    coalesce(is_backward, false) AS is_backward, flop, read_bytes + written_bytes AS bytes, read_bytes, written_bytes,
    coalesce(twin_bytes, 0) AS twin_bytes, is_estimate OR (named_types IS NOT NULL AND kind <> 'gemm') AS is_estimate,
    m, n, k, batch, groups, start_ns, time_ns
FROM cost_calls
JOIN cost_figures USING (signature)
JOIN cost_listed USING (op)
WHERE isfinite(flop + bytes) AND bytes > 0 AND (flop > 0 OR NOT _is_product(kind));

-- The kinds that run on matrix units.
CREATE MACRO _is_product(kind) AS kind IN ('gemm', 'attention', 'conv');
