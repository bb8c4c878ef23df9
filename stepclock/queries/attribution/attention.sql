-- Finds attention that is written as matmuls and a softmax: on one thread, a product that gives the scores, a softmax,
-- and a product with the values. All from the first to the last counts as one op, which the rules know by this name.
-- Its backward pass is then found like that of any op.
CREATE MACRO _unfused_attention_name() AS 'stepclock::unfused_attention';

-- The part that an op can play. Other ops, such as scaling, masking, dropout and casts, may stand anywhere.
CREATE MACRO _attention_role(name) AS
CASE
    WHEN regexp_matches(name, '^aten::(matmul|einsum|bmm|baddbmm_?|mm)$') THEN 'product'
    WHEN regexp_matches(name, '^aten::(linear|addmm|_scaled_mm)$') THEN 'projection'
    WHEN name = 'aten::embedding' THEN 'lookup'
    -- A softmax beside one of these is a classifier's, a loss's, a router's or a sampler's.
    WHEN regexp_matches(
        name, '^aten::(convolution|topk|sort|argmax|multinomial|_softmax_backward_data|\w*_loss)$|^(aten::|triton)\w*log_softmax'
    ) THEN 'unrelated'
    WHEN regexp_matches(name, '^triton\w*softmax_backward') THEN 'compiled_softmax_backward'
    -- ATen's, torch.compile's, and the autograd functions of Megatron and Transformer Engine.
    WHEN regexp_matches(name, '^aten::(_|_safe_|_masked_)?softmax$|^triton\w*softmax|^Scaled\w*Softmax$') THEN 'softmax'
END;

CREATE VIEW _softmax_traces AS
SELECT trace_id FROM _names WHERE kind = 'op' AND _attention_role(name) LIKE '%softmax%';

-- The outermost ops that play a part. A product has the sizes of the last op in it: the bmm that an einsum comes to.
CREATE VIEW _attention_calls AS
WITH playing AS (
    SELECT
        trace_id, tid, event_id, name, role, start_ns, start_ns + dur_ns AS end_ns, input_dims,
        coalesce(start_ns >= max(start_ns + dur_ns) OVER earlier, true) AS is_outermost
    FROM _detailed_events
    JOIN (SELECT trace_id, name, _attention_role(name) AS role FROM _names WHERE kind = 'op') USING (trace_id, name)
    WHERE kind = 'op' AND role IS NOT NULL AND trace_id IN (FROM _softmax_traces)
    WINDOW earlier AS (
        PARTITION BY trace_id, tid ORDER BY start_ns, dur_ns DESC, event_id
        ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    )
),
numbered AS (
    SELECT *, count_if(is_outermost) OVER (PARTITION BY trace_id, tid ORDER BY start_ns, end_ns DESC, event_id) AS call
    FROM playing
),
outermost AS (
    SELECT
        trace_id, tid, min(start_ns) AS start_ns, max(end_ns) AS end_ns,
        any_value(name) FILTER (is_outermost) AS name, any_value(role) FILTER (is_outermost) AS role,
        arg_max({'name': name, 'dims': input_dims}, (start_ns, event_id)) AS innermost
    FROM numbered
    GROUP BY trace_id, tid, call
),
operands AS (
    SELECT
        *,
        if(role = 'product' AND innermost.name <> 'aten::einsum', try_cast(innermost.dims AS BIGINT[][]), NULL) AS dims,
        starts_with(innermost.name, 'aten::baddbmm')::INTEGER AS addends,
        if(len(dims[addends + 1]) >= 2, dims[addends + 1], NULL) AS a,
        if(len(dims[addends + 2]) >= 2, dims[addends + 2], NULL) AS b
    FROM outermost
)
SELECT
    trace_id, tid, start_ns, end_ns, name, role,
    role = 'product' AND coalesce(len(b) > 2, contains(innermost.name, 'bmm')) AS is_batched,
    -- [batch, m, k] times [batch, k, n], as doubles, which cannot overflow. NULL in a trace without shapes.
    list_product([1] || a[:-3]) AS batch, a[-2]::DOUBLE AS m, a[-1]::DOUBLE AS k, b[-1]::DOUBLE AS n
FROM operands;

-- Those calls in order. An embedding after a product looks up a bias for the scores, as in T5, and is left out. So are
-- all but the first of the kernels that torch.compile makes of one softmax.
CREATE TEMP TABLE _attention_sequence AS
SELECT *, row_number() OVER (PARTITION BY trace_id, tid ORDER BY start_ns, end_ns) AS place
FROM (
    SELECT *, lag(role) OVER (PARTITION BY trace_id, tid ORDER BY start_ns, end_ns) AS previous_role FROM _attention_calls
)
WHERE NOT (role = 'lookup' AND previous_role IS NOT DISTINCT FROM 'product')
    AND NOT (starts_with(name, 'triton') AND previous_role IS NOT DISTINCT FROM role);

-- The first and last place of each attention's forward pass.
CREATE VIEW _forward_attention_places AS
WITH softmaxes AS (
    -- Terms for relative positions add a few products and projections between the scores and the softmax.
    SELECT s.trace_id, s.tid, s.place AS softmax_place, v AS weighting, unnest(range(s.place - 5, s.place)) AS place
    FROM _attention_sequence AS s
    JOIN _attention_sequence AS v ON v.trace_id = s.trace_id AND v.tid = s.tid AND v.place = s.place + 1
    WHERE s.role = 'softmax' AND v.role = 'product'
),
candidates AS (
    SELECT
        *,
        bool_and(role IN ('product', 'projection')) OVER up_to_softmax AS is_connected,
        count_if(NOT is_batched AND place < softmax_place - 1) OVER up_to_softmax AS projections
    FROM softmaxes
    JOIN _attention_sequence USING (trace_id, tid, place)
    WINDOW up_to_softmax AS (PARTITION BY trace_id, tid, softmax_place ORDER BY place DESC)
)
SELECT trace_id, tid, arg_min(place, (projections, place)) AS first_place, softmax_place + 1 AS last_place
FROM candidates
WHERE role = 'product' AND is_connected AND projections <= 2 AND CASE
    -- Without shapes, only two batched products right around the softmax are safe: a weight has no batch.
    WHEN n IS NULL OR weighting.n IS NULL THEN is_batched AND weighting.is_batched AND place = softmax_place - 1
    -- The scores must be an operand of the second product: either one, since einsum may swap them.
    WHEN is_batched THEN weighting.is_batched AND batch = weighting.batch
        AND m * n IN (weighting.m * weighting.k, weighting.k * weighting.n)
    -- One head of one sequence has no batch either, and is told from a classifier by its square scores.
    ELSE place = softmax_place - 1 AND m = n AND weighting.m = m AND weighting.k = n AND weighting.n = k AND k <> n
END
GROUP BY trace_id, tid, softmax_place;

-- A compiled backward pass has no links to single ops. There, two batched products stand on each side of the softmax.
CREATE VIEW _backward_attention_places AS
SELECT trace_id, tid, place - 2 AS first_place, place + 2 AS last_place
FROM _attention_sequence
WINDOW around AS (PARTITION BY trace_id, tid ORDER BY place ROWS BETWEEN 2 PRECEDING AND 2 FOLLOWING)
QUALIFY role = 'compiled_softmax_backward' AND count_if(is_batched) OVER around = 4;

-- The host's time inside such attention, as one span from each call to the next. Projections are cut out.
CREATE VIEW _attention_spans AS
WITH places AS (
    SELECT trace_id, tid, last_place, unnest(generate_series(first_place, last_place)) AS place
    FROM (FROM _forward_attention_places UNION ALL FROM _backward_attention_places)
),
pieces AS (
    SELECT
        trace_id, tid, if(role = 'projection', end_ns, start_ns) AS from_ns,
        lead(start_ns, 1, end_ns) OVER (PARTITION BY trace_id, tid, last_place ORDER BY place) AS to_ns
    FROM places
    JOIN _attention_sequence USING (trace_id, tid, place)
)
SELECT trace_id, tid, from_ns AS start_ns, to_ns - from_ns AS dur_ns FROM pieces;
