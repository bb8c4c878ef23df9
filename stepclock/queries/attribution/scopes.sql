-- The op, phase and module of work that has a scope, as XLA's has. Its launch tells nothing: one call runs a whole step.
--   jit(train_step)/transpose(jvp(layer_1))/attention/vmap(BTNH,BSNH->BNTS)/dot_general

CREATE VIEW _scope_events AS
SELECT trace_id, correlation AS event_id, name AS scope FROM _events WHERE cat = 'scope';

-- An einsum's scope is its formula. Attention's two products are batched: both sides and the result share an axis.
CREATE MACRO _is_unbatched_einsum(text) AS list_transform(
    [regexp_extract(text, '([\w.]+), ?([\w.]+) ?-> ?([\w.]*)', ['a', 'b', 'result'])],
    lambda sides: sides.a <> '' AND NOT list_has_any(
        list_intersect(string_split(sides.a, ''), string_split(sides.b, '')), string_split(sides.result, '')
    )
)[1];

-- What lies in a scope named for attention is attention, but for the parts that have other names. So are the products
-- that jax.nn and Flax write for it, wherever they are.
CREATE MACRO _is_attention_scope(path) AS
regexp_matches(path, 'BTNH,BSNH->BNTS|BNTS,BSNH->BTNH|BTKGH,BSKH->BKGTS|BKGTS,BSKH->BTKGH|qhd,\.*khd->\.*hqk|hqk,\.*khd->\.*qhd')
OR list_transform(
    [regexp_extract(path, '(?i)(?:.*/)?([^/]*(?:attention|attn|sdpa).*)', 1)],
    lambda inner_path: inner_path <> '' AND NOT _is_unbatched_einsum(inner_path) AND NOT regexp_matches(
        inner_path,
        '(?i)proj|dense|linear|norm|rope|rotary|embed|cache|mlp|ffn|[/.](query|key|value|out|output|w?[qkvo]|q?kv)/'
    )
)[1];

CREATE TEMP TABLE _scope_names AS
WITH cut AS (
    -- A fusion may list several scopes, and old releases append an op's parameters.
    SELECT trace_id, scope, regexp_replace(scope, '[;\[].*', '') AS path, regexp_extract(path, '^p?jit\([^/]*') AS program
    FROM (SELECT DISTINCT trace_id, scope FROM _scope_events)
),
named AS (
    SELECT
        *, path[len(program) + 1:] AS inner_path,
        -- The model's own names, without the transformations around them.
        list_filter(
            string_split(regexp_replace(regexp_replace(inner_path, 'p?jit\([^()]*\)', '', 'g'), '\w+\(|\)', '', 'g'), '/')[:-2],
            lambda part: NOT regexp_matches(
                part, '^(|while|body|cond|branch_\d+_fun|checkpoint|remat\w*|shard_map|closed_call|p?jit)$|->'
            )
        ) AS parts
    FROM cut
)
SELECT
    trace_id, scope,
    (_op_bits(scope) | if(_is_attention_scope(inner_path), _op_bits(_unfused_attention_name()), 0))::HUGEINT AS scope_bits,
    nullif(regexp_extract(inner_path, '(?:^|/)([^/()]+)$', 1), '') AS scope_op,
    nullif(array_to_string([regexp_replace(part, '_\d+$', '') FOR part IN parts], '/'), '') AS scope_module,
    try_cast(regexp_extract(inner_path, '(?i)(?:layers?|blocks?|\bh)[_./](\d+)\b', 1) AS INTEGER) AS scope_layer,
    CASE
        WHEN contains(path, 'rematted_computation') THEN 'recompute'
        WHEN contains(path, 'transpose(') THEN 'backward'
        WHEN contains(path, 'jvp(') THEN 'forward'
        WHEN scope_op IS NULL THEN NULL
        -- What a training step does outside its gradient is the update.
        WHEN bool_or(contains(path, 'transpose(')) OVER (PARTITION BY trace_id, program) THEN 'optimizer'
        ELSE 'forward'
    END AS scope_phase
FROM named;

CREATE VIEW _scoped_work AS
SELECT * EXCLUDE (scope) FROM _scope_events JOIN _scope_names USING (trace_id, scope);
