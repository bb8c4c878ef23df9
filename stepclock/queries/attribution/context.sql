-- What the host was inside of at each launch: ops, annotations and modules, and for backward work the forward op.

CREATE MACRO _is_module(name) AS starts_with(name, 'nn.Module: ');

-- `name_id` stands for the name up to `_kernels`. It is faster to aggregate than the hash.
CREATE TEMP TABLE _span_names AS
SELECT
    *,
    (row_number() OVER ())::INTEGER AS name_id,
    starts_with(name, 'aten::') AS is_aten,
    starts_with(name, 'autograd::engine::evaluate_function') AS is_node,
    name IN (SELECT name FROM _names WHERE _stated_phase(kind, name) = 'optimizer') AS is_optimizer,
    _coded_phase(_stated_pass('annotation', name)) AS stated_pass,
    -- Other ATen ops also run with gradients on after the backward pass, as loss.item() does.
    NOT is_aten OR regexp_matches(name, 'linear|mm$|matmul|conv') AS is_model_op
FROM _op_matches;

-- Which forward op caused each backward op, as two instants. Kineto's links are used where a trace has any, since
-- sequence numbers collide across threads under recomputation.
CREATE TEMP TABLE _autograd_links AS
WITH flows AS (
    SELECT
        trace_id, f.event_id AS forward_id, f.tid AS forward_tid, f.start_ns AS forward_ns,
        b.event_id AS backward_id, b.tid AS backward_tid, b.start_ns AS backward_ns
    FROM _events AS f
    JOIN _events AS b USING (trace_id, correlation)
    WHERE f.kind = 'forward_link' AND b.kind = 'backward_link'
),
numbered AS (
    SELECT trace_id, event_id, tid, start_ns, sequence, coalesce(forward_thread > 0, false) AS is_backward
    FROM _events
    SEMI JOIN (SELECT trace_id FROM _names EXCEPT SELECT trace_id FROM flows) USING (trace_id)
    WHERE sequence IS NOT NULL
)
SELECT * FROM flows
UNION ALL
SELECT trace_id, f.event_id, f.tid, f.start_ns, b.event_id, b.tid, b.start_ns
FROM (SELECT * FROM numbered WHERE is_backward) AS b
ASOF JOIN (SELECT * FROM numbered WHERE NOT is_backward) AS f USING (trace_id, sequence, start_ns);

-- Each launch, and each end of a link, with every span around it on its thread.
-- As a view, its join would hold memory that the grouping below needs under a tight limit.
-- A boolean takes three times as long to write as an integer, so each of a span's traits is a bit of one.
CREATE TEMP TABLE _around AS
WITH instants AS (
    SELECT launch_id AS instant_id, hash(trace_id, tid) AS thread, launch_ns AS at_ns FROM _work WHERE launch_id IS NOT NULL
    UNION ALL SELECT forward_id, hash(trace_id, forward_tid), forward_ns FROM _autograd_links
    UNION ALL SELECT backward_id, hash(trace_id, backward_tid), backward_ns FROM _autograd_links
),
spans AS (
    SELECT
        trace_id, event_id, hash(trace_id, tid) AS thread, start_ns, dur_ns, hash(name) AS name_hash,
        CASE kind WHEN 'op' THEN 1 WHEN 'annotation' THEN 2 ELSE 4 END
            | CASE WHEN forward_thread > 0 THEN 8 WHEN sequence IS NOT NULL THEN 16 ELSE 0 END AS traits
    FROM _events
    WHERE kind IN ('op', 'annotation', 'frame') AND (kind <> 'frame' OR _is_module(name))
        AND name NOT IN (FROM _profiler_step_names) AND tid IS NOT NULL
    UNION ALL
    SELECT trace_id, NULL, hash(trace_id, tid), start_ns, dur_ns, hash(_unfused_attention_name()), 0 FROM _attention_spans
)
SELECT trace_id, instant_id, event_id, name_hash, traits, _size(dur_ns, event_id) AS size
FROM _instants_in_spans('instants', 'spans');

-- One row per instant. The "node" is the step of the backward pass that the autograd engine is running.
CREATE TEMP TABLE _surroundings AS
SELECT
    trace_id,
    instant_id,
    arg_min(event_id, if(is_op, size, NULL)) AS op_id,
    arg_min(name_id, if(is_op, size, NULL)) AS op,
    -- The op as the model's author wrote it: aten::linear, not the aten::mm inside.
    coalesce(
        arg_max(name_id, if(is_aten, size, NULL)), arg_min(name_id, if(has_gradients, size, NULL)), op
    ) AS written_op,
    arg_min(name_id, if(is_annotation, size, NULL)) AS annotation,
    arg_min(event_id, if(is_module, size, NULL)) AS module_id,
    arg_min(event_id, if(is_node, size, NULL)) AS node_id,
    bool_or(is_node OR is_backward) AS in_backward,
    coalesce(
        if(bool_or(is_optimizer), _coded_phase('optimizer'), NULL),
        arg_min(stated_pass, if(is_annotation AND stated_pass IS NOT NULL, size, NULL)),
        if(bool_or(has_gradients AND is_model_op), _coded_phase('forward'), NULL)
    ) AS outer_phase,  -- where it is not `in_backward`
    -- Gradients are off in the backward pass, so an op in it that has them on is the forward pass, run again.
    coalesce(min(if(has_gradients, size, NULL)) < min(if(is_node OR is_backward, size, NULL)), false) AS reruns,
    bool_or(has_gradients AND is_aten) AS aten_has_gradients,
    bit_or(if(is_node OR is_backward OR is_module, 0, op_bits)) AS op_bits,
    bit_or(if(is_node OR is_backward, op_bits, 0)) AS backward_op_bits
FROM (
    SELECT
        *, traits & 1 > 0 AS is_op, traits & 2 > 0 AS is_annotation, traits & 4 > 0 AS is_module,
        traits & 8 > 0 AS is_backward, traits & 16 > 0 AS has_gradients
    FROM _around
)
JOIN _span_names USING (name_hash)
GROUP BY trace_id, instant_id;

-- One row per instant, with backward work credited to the forward op and module behind it.
CREATE VIEW _context AS
WITH causes AS (
    SELECT DISTINCT ON (l.trace_id, b.node_id) l.trace_id, b.node_id, f.written_op, f.module_id, f.op_bits
    FROM _autograd_links AS l
    JOIN _surroundings AS b ON b.trace_id = l.trace_id AND b.instant_id = l.backward_id
    JOIN _surroundings AS f ON f.trace_id = l.trace_id AND f.instant_id = l.forward_id
    ORDER BY l.trace_id, b.node_id, l.backward_id
),
-- A custom autograd function looks as if it had gradients on even when it has not, so an ATen op must confirm it.
recomputing AS (
    SELECT DISTINCT trace_id, node_id, true AS confirmed FROM _surroundings WHERE reruns AND aten_has_gradients
)
SELECT
    trace_id, s.instant_id AS launch_id, s.op_id, s.op, s.annotation, s.in_backward,
    CASE
        WHEN s.reruns AND confirmed THEN _coded_phase('recompute')
        WHEN s.in_backward THEN _coded_phase('backward')
        ELSE s.outer_phase
    END AS stated_phase,
    if(stated_phase = 'backward', coalesce(c.written_op, s.written_op), s.written_op) AS model_op,
    if(stated_phase = 'backward', coalesce(c.module_id, s.module_id), s.module_id) AS module_id,
    if(stated_phase = 'backward', s.op_bits | s.backward_op_bits | coalesce(c.op_bits, 0), s.op_bits) AS op_bits
FROM _surroundings AS s
LEFT JOIN causes AS c USING (trace_id, node_id)
LEFT JOIN recomputing USING (trace_id, node_id);

-- Each module call with those around it, as "LlamaModel/LlamaDecoderLayer/LlamaMLP", so that layers group together.
CREATE VIEW _module_paths AS
WITH modules AS (
    SELECT trace_id, event_id, tid, start_ns, dur_ns, regexp_replace(name[12:], '_\d+$', '') AS class
    FROM _events
    WHERE kind = 'frame' AND _is_module(name)
),
starts AS (
    SELECT trace_id, tid, event_id AS module_id, start_ns AS at_ns, dur_ns AS module_ns FROM modules
)
SELECT trace_id, module_id, string_agg(class, '/' ORDER BY _size(dur_ns, event_id) DESC) AS module
FROM _instants_in_spans('starts', 'modules')
WHERE dur_ns >= module_ns
GROUP BY ALL;
