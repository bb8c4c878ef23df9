-- What the kernels inside CUDA graphs are. A replay has only their names, and a recording (recordings.sql) their ops.

-- Each node of a graph with its counterpart in every trial. A trial is a part of a recording that may be the graph: the
-- whole, or a stretch with just the graph's kernels. In it, the nth kernel of a name is the graph's nth of that name, if
-- both have equally many. A capture without names must have the same kinds of node in the same order, on one stream.
CREATE MACRO _graph_trials(replay_table, recording_table) AS TABLE
WITH graph_nodes AS (
    SELECT
        *, row_number() OVER (PARTITION BY graph_id, node_key ORDER BY place) AS nth,
        count(*) OVER (PARTITION BY graph_id, node_key) AS namesakes
    FROM (SELECT DISTINCT ON (graph_id, place) * FROM query_table(replay_table) ORDER BY graph_id, place, is_serial)
),
graphs AS (
    SELECT
        graph_id, trace_id AS replay_trace_id, count(*) AS nodes, arg_min(node_key, place) AS first_key,
        sum(node_key) AS key_sum, bit_xor(hash(place, node_kind)) AS kinds, bool_and(is_serial) AS is_serial
    FROM graph_nodes
    GROUP BY ALL
),
recordings AS (
    SELECT recording_id, trace_id, count(*) AS length, count(node_key) = length AS has_names, bit_xor(hash(place, node_kind)) AS kinds
    FROM query_table(recording_table)
    GROUP BY ALL
),
-- A rank uses its own recordings or, with none, the captures of the first rank that has some.
usable AS (
    SELECT DISTINCT m.trace_id AS replay_trace_id, r.trace_id
    FROM _members AS m
    JOIN (FROM _run_traces SEMI JOIN recordings USING (trace_id)) AS r
        ON r.run = m.run AND (r.rank = m.rank OR r.is_capture)
    QUALIFY rank() OVER (PARTITION BY m.run, m.trace_id ORDER BY r.rank <> m.rank, r.rank) = 1
),
pairs AS (
    SELECT g.* EXCLUDE (kinds), r.recording_id, r.length, r.has_names, g.is_serial AND g.kinds = r.kinds AS has_same_kinds
    FROM graphs AS g
    JOIN usable USING (replay_trace_id)
    JOIN recordings AS r USING (trace_id)
    WHERE r.length >= nodes / 2
),
summed AS (
    SELECT recording_id, place, node_key, sum(node_key) OVER (PARTITION BY recording_id ORDER BY place) AS so_far FROM query_table(recording_table)
),
stretches AS (
    SELECT p.graph_id, p.recording_id, opening.place AS first_place, closing.place AS last_place
    FROM pairs AS p
    JOIN summed AS opening ON opening.recording_id = p.recording_id AND opening.node_key = p.first_key
    JOIN summed AS closing ON closing.recording_id = p.recording_id AND closing.place = opening.place + p.nodes - 1
    WHERE has_names AND closing.so_far - opening.so_far + opening.node_key = p.key_sum
),
trials AS (
    SELECT graph_id, recording_id, first_place, unnest(generate_series(first_place, last_place)) AS place
    FROM (FROM stretches UNION ALL SELECT graph_id, recording_id, 1, length FROM pairs ANTI JOIN stretches USING (graph_id) WHERE has_names)
),
numbered AS (
    SELECT
        *, row_number() OVER (PARTITION BY graph_id, recording_id, first_place, node_key ORDER BY place) AS nth,
        count(*) OVER (PARTITION BY graph_id, recording_id, first_place, node_key) AS namesakes
    FROM trials
    JOIN query_table(recording_table) USING (recording_id, place)
),
by_order AS (
    SELECT graph_id, g.place AS graph_place, g.node_key AS graph_key, g.category, r.*
    FROM (FROM pairs WHERE has_same_kinds AND NOT has_names)
    JOIN graph_nodes AS g USING (graph_id)
    JOIN query_table(recording_table) AS r USING (recording_id, place)
),
-- Another graph of the same length gives itself away: a kernel has one kind of launch call, and a matmul runs a GEMM.
contradicted AS (
    SELECT graph_id, recording_id FROM by_order WHERE node_kind = 'kernel' GROUP BY graph_id, recording_id, graph_key HAVING count(DISTINCT call) > 1
    UNION
    SELECT graph_id, recording_id FROM by_order WHERE regexp_matches(op, '^aten::(addmm|mm|bmm|baddbmm|_scaled_mm)$')
    GROUP BY graph_id, recording_id, op_id HAVING NOT bool_or(category IN ('gemm', 'moe_gemm', 'other'))
)
SELECT
    graph_id, g.place AS graph_place, hash(recording_id, first_place) AS trial_id, g.grid = r.grid AS has_same_grid, nodes,
    r.trace_id, r.launch_id, r.tid, r.launch_ns, r.op_id, r.op, r.model_op, r.phase
FROM numbered AS r
JOIN graph_nodes AS g USING (graph_id, node_key, nth, namesakes)
JOIN graphs USING (graph_id)
UNION ALL
SELECT graph_id, graph_place, recording_id, NULL, nodes, trace_id, launch_id, tid, launch_ns, op_id, op, model_op, phase
FROM by_order
ANTI JOIN contradicted USING (graph_id, recording_id)
JOIN graphs USING (graph_id);

-- A value that all rows of a group have; else NULL.
CREATE MACRO _agreed(value) AS if(count(value) = count(*) AND min(value) = max(value), min(value), NULL);

-- One row per replayed piece of work. The best trials count, if they hold two thirds of the graph, and
-- say only what they agree on. `op_trace_id` and `op_id` lead to the op's inputs. They are NULL unless 95% of the graph
-- matched with no grid that differs, since other kernels or grids mean other shapes. `has_same_grids` is false where there
-- were none to compare, as in a capture on CUDA.
CREATE TEMP TABLE _graph_matches AS
WITH graph_calls AS MATERIALIZED (FROM _graph_calls),
work_nodes AS MATERIALIZED (
    SELECT n.*, role IS NOT NULL AS is_replayed
    FROM _work_nodes AS n
    LEFT JOIN (FROM graph_calls WHERE role = 'replay') USING (trace_id, launch_id)
),
replayed AS MATERIALIZED (FROM _replayed_nodes('work_nodes')),
recorded AS MATERIALIZED (FROM _recorded_nodes('graph_calls', 'work_nodes')),
scored AS (
    SELECT
        *, count(*) OVER trial AS matched, count(*) FILTER (NOT has_same_grid) OVER trial AS other_grids,
        count(*) FILTER (has_same_grid) OVER trial AS same_grids
    FROM _graph_trials('replayed', 'recorded')
    WINDOW trial AS (PARTITION BY graph_id, trial_id)
),
best AS MATERIALIZED (
    SELECT *
    FROM scored
    WHERE 3 * matched >= 2 * nodes
    QUALIFY rank() OVER (PARTITION BY graph_id ORDER BY matched DESC, other_grids, same_grids DESC) = 1
),
origins AS MATERIALIZED (
    FROM _origins_of('best')
),
inputs AS (
    SELECT trace_id, event_id AS op_id, hash(name, input_dims, input_types) AS inputs_hash
    FROM _detailed_events
    WHERE kind = 'op' AND input_dims IS NOT NULL AND trace_id IN (SELECT trace_id FROM best)
),
agreed AS (
    SELECT
        graph_id, graph_place AS place, _agreed(op) AS op, _agreed(model_op) AS model_op, _agreed(phase) AS phase,
        _agreed(module) AS module, _agreed(layer) AS layer, _agreed(source) AS source,
        CASE WHEN _agreed(inputs_hash) IS NOT NULL AND bool_and(matched >= 0.95 * nodes AND other_grids = 0)
            THEN arg_min({trace_id: trace_id, op_id: op_id}, trial_id)
        END AS shaped,
        bool_and(same_grids > 0) AS has_same_grids
    FROM best
    LEFT JOIN _modules_at('origins') USING (trace_id, launch_id)
    LEFT JOIN _sources_at('origins') USING (trace_id, launch_id)
    LEFT JOIN inputs USING (trace_id, op_id)
    GROUP BY graph_id, graph_place
)
SELECT
    trace_id, event_id, op, model_op, phase, module, layer, source, shaped.trace_id AS op_trace_id, shaped.op_id,
    has_same_grids, coalesce(op, model_op, module, source) IS NOT NULL AS is_matched,
    graph_id IN (SELECT graph_id FROM agreed WHERE layer IS NOT NULL) AS has_layers
FROM replayed
LEFT JOIN agreed USING (graph_id, place);

-- `_kernels`, with what the matches say in place of what lies around the graph's launch.
CREATE VIEW _matched_kernels AS
SELECT
    k.* REPLACE (
        if(is_matched, g.op, k.op) AS op, if(is_matched, g.model_op, k.model_op) AS model_op,
        if(is_matched, g.module, k.module) AS module, if(is_matched, g.op_id, k.op_id) AS op_id,
        if(is_matched, g.phase, k.phase) AS phase
    ),
    if(is_matched, g.op_trace_id, trace_id) AS op_trace_id, is_matched, g.source AS recorded_source,
    g.layer AS recorded_layer, coalesce(g.has_layers, false) AS has_recorded_layers
FROM _kernels AS k
LEFT JOIN _graph_matches AS g USING (trace_id, event_id);
