-- What each piece of communication is, as far as its own trace tells.

-- One spelling for the names that PyTorch, NCCL and gloo give an operation.
CREATE MACRO _collective_named(text) AS
CASE
    WHEN regexp_matches(text, 'reduce_?scatter') THEN 'reduce_scatter'
    WHEN regexp_matches(text, 'all_?gather') THEN 'all_gather'
    WHEN regexp_matches(text, 'barrier') THEN 'barrier'
    WHEN regexp_matches(text, 'all_?reduce') THEN 'all_reduce'
    WHEN regexp_matches(text, 'all_?to_?all') THEN 'all_to_all'
    ELSE nullif(regexp_extract(text, '(?:^|:)_?(broadcast|reduce|gather|scatter|send|recv)', 1), '')
END;

CREATE TEMP TABLE _comm_work AS
SELECT trace_id, k.* EXCLUDE (trace_id), c.category, c.rule, c.name
FROM _kernels AS k
JOIN _classes AS c USING (trace_id, class_id)
WHERE k.bucket = 'comm';

CREATE TEMP TABLE _comm_args AS
SELECT * FROM _collective_args WHERE operation NOT IN ('wait', 'init', 'coalesced');

-- The backend's own annotation around each launch, which is all that old traces have, and the innermost telling caller.
CREATE VIEW _comm_callers AS
WITH telling AS (
    SELECT
        trace_id, kind, name, _is_backend_range(name) AS is_backend,
        _parallelism_of_caller(kind, name) AS hint
    FROM _names
    WHERE kind IN ('op', 'annotation') AND (is_backend OR hint IS NOT NULL)
),
spans AS (
    SELECT
        trace_id, tid, start_ns, dur_ns, name, is_backend, hint, _size(dur_ns, event_id) AS size,
        CASE WHEN is_backend THEN size_bytes END AS input_bytes
    FROM _events
    JOIN telling USING (trace_id, kind, name)
    WHERE kind IN ('op', 'annotation')
),
launches AS (
    SELECT trace_id, tid, event_id, launch_ns AS at_ns FROM _comm_work
)
SELECT
    trace_id, event_id,
    arg_min(name, if(is_backend, size, NULL)) AS label,
    arg_min(input_bytes, if(is_backend, size, NULL)) AS input_bytes,
    arg_min(hint, if(hint IS NULL, NULL, size)) AS hint
FROM _instants_in_spans('launches', 'spans')
GROUP BY ALL;

-- The arguments of each kernel: its own, else those of the op that launched it. A batch of sends and receives has
-- neither: its ops come just before the launch, and launch nothing themselves.
-- The source is chosen before the join: with a subquery in its condition, DuckDB would compare every pair.
CREATE VIEW _comm_parts AS
WITH sources AS (
    SELECT trace_id, w.event_id AS work_id, if(own.event_id IS NULL, w.op_id, w.event_id) AS event_id
    FROM _comm_work AS w
    LEFT JOIN _comm_args AS own USING (trace_id, event_id)
),
direct AS (
    SELECT work_id, a.* FROM sources JOIN _comm_args AS a USING (trace_id, event_id)
),
queued AS (
    SELECT a.*
    FROM _comm_args AS a
    ANTI JOIN _comm_work AS w ON w.trace_id = a.trace_id AND w.op_id = a.event_id
    WHERE a.kind = 'op' AND _collective_named(operation) IN ('send', 'recv')
)
SELECT * FROM direct
UNION ALL
SELECT w.event_id, q.*
FROM queued AS q
ASOF JOIN (SELECT * FROM _comm_work WHERE category IN ('send_recv', 'collective') AND launch_ns IS NOT NULL) AS w
    ON w.trace_id = q.trace_id AND w.tid = q.tid AND w.launch_ns >= q.start_ns
ANTI JOIN direct AS d ON d.trace_id = w.trace_id AND d.work_id = w.event_id;

-- `bytes` is the size that nccl-tests uses: the whole array for a gather or scatter, else one rank's buffer.
CREATE TABLE _collectives AS
WITH parts AS (
    SELECT *, _collective_named(operation) AS named FROM _comm_parts
),
described AS (
    SELECT
        trace_id, work_id AS event_id,
        if(min(named) = max(named), min(named), if(count(named) > 1, 'send_recv', NULL)) AS named,
        sum(if(named = 'recv', 0, in_bytes))::BIGINT AS in_bytes,
        sum(if(named = 'send', 0, out_bytes))::BIGINT AS out_bytes,
        arg_min(struct_pack(group_name, group_description, group_size, first_rank, stride, sequence), event_id) AS g,
        list({sends: named = 'send', peer: peer} ORDER BY event_id) FILTER (named IN ('send', 'recv')) AS transfers
    FROM parts
    GROUP BY trace_id, work_id
)
SELECT
    trace_id, event_id, w.device, w.step, w.class_id, w.launch_ns, w.start_ns, w.dur_ns, w.phase,
    -- NCCL runs an all-to-all as sends and receives, and RCCL has one kernel for everything.
    coalesce(
        d.named, if(w.category IN ('send_recv', 'collective'), _collective_named(c.label), NULL),
        nullif(w.category, 'collective'), 'unknown'
    ) AS collective,
    CASE
        WHEN collective IN ('gather', 'scatter') THEN try(least(nullif(in_bytes, 0), nullif(out_bytes, 0)) * g.group_size)
        WHEN collective = 'all_to_all' THEN coalesce(in_bytes, c.input_bytes)
        WHEN collective = 'all_gather' THEN out_bytes
        WHEN collective = 'reduce_scatter' AND in_bytes IS NULL THEN c.input_bytes
        WHEN w.category = 'peer_copy' THEN copy.bytes
        ELSE coalesce(greatest(in_bytes, out_bytes), c.input_bytes)
    END AS bytes,
    -- Where only one rank's part is known, the group's size gives the whole.
    CASE WHEN collective = 'all_gather' THEN in_bytes WHEN in_bytes IS NULL THEN out_bytes END AS shard_bytes,
    c.input_bytes, g.group_name, g.group_description, g.group_size, g.first_rank, g.stride, g.sequence, d.transfers,
    c.label IS NOT NULL AS is_torch,
    CASE
        WHEN w.rule = 'expert_dispatch_combine' THEN 'ep'
        WHEN regexp_matches(w.name, 'cross_device_reduce|userbuffers') THEN 'tp'
        WHEN collective = 'reduce_scatter' AND w.phase = 'optimizer' THEN coalesce(c.hint, 'dp')  -- of gradients
        ELSE c.hint
    END AS hint
FROM _comm_work AS w
LEFT JOIN described AS d USING (trace_id, event_id)
LEFT JOIN _comm_callers AS c USING (trace_id, event_id)
LEFT JOIN _peer_copies AS copy USING (trace_id, event_id);
