-- A JSON array of events, or of their templates, as rows of `_detailed_events`, which args.sql completes.
-- `_edge` is for pairs.sql, and `_label` for merged.py.
WITH parsed AS (
    SELECT
        *,
        CASE
            WHEN name = '[memory]' THEN 'allocation'  -- an instant, which torch's Python exporter writes as a span
            WHEN ph IN ('X', 'B') THEN CASE
                WHEN cat IN ('cpu_op', 'Operator') OR cat IS NULL THEN 'op'
                WHEN cat IN ('cuda_runtime', 'cuda_driver', 'Runtime', 'xpu_runtime', 'xpu_driver') THEN 'call'
                WHEN cat IN ('kernel', 'Kernel') THEN 'kernel'
                WHEN cat = 'python_function' THEN 'frame'
                WHEN cat IN ('gpu_memcpy', 'Memcpy') THEN 'memcpy'
                WHEN cat IN ('gpu_memset', 'Memset') THEN 'memset'
                WHEN cat = 'user_annotation' THEN 'annotation'
                WHEN cat IN ('privateuse1_runtime', 'privateuse1_driver') THEN 'call'
                ELSE 'other'
            END
            WHEN cat IN ('fwdbwd', 'forward_backward') THEN if(ph = 's', 'forward_link', 'backward_link')
            ELSE 'other'
        END AS kind,
        kind IN ('kernel', 'memcpy', 'memset') AS is_work
    FROM read_json(
        $path, format = 'array', records = true, hive_partitioning = false, maximum_object_size = $bytes,
        ignore_errors = true,  -- a value of the wrong type becomes NULL
        columns = {
            ph: 'VARCHAR', cat: 'VARCHAR', name: 'VARCHAR', pid: 'VARCHAR', tid: 'VARCHAR', id: 'BIGINT',
            args: 'JSON',
            ts: 'DECIMAL(19,3)',  -- any other type loses nanoseconds
            dur: 'DOUBLE'  -- exact to the nanosecond for up to a month
        }
    ) WITH ORDINALITY
    -- The arrows from launches to kernels are a third of all events, and only repeat `correlation`.
    WHERE NOT coalesce(ph IN ('s', 'f') AND cat IN ('ac2g', 'async_cpu_to_gpu', 'async_gpu', 'async'), false)
),
linked AS (
    SELECT
        *,
        CASE
            WHEN is_work OR kind = 'call'
                THEN json_transform(args, '{"correlation": "BIGINT", "device": "INTEGER", "stream": "BIGINT"}')
        END AS link,
        CASE
            WHEN kind = 'op' AND contains(args::VARCHAR, '"Sequence number"')
                THEN json_transform(args, '{"Sequence number": "BIGINT", "Fwd thread id": "BIGINT"}')
        END AS autograd,
        -- Ids may be text, such as "stream 7".
        coalesce(
            try_cast(tid AS BIGINT), try_cast(regexp_extract(tid, '\d+$') AS BIGINT), (hash(tid) >> 33)::BIGINT
        ) AS thread,
        try_cast(pid AS BIGINT) AS plain_pid,
        -- A tool that merges traces writes each one's rank into its pids: "[TP01-DP00] 4012", or "rank 1: 4012".
        CASE WHEN plain_pid IS NULL THEN nullif(regexp_extract(pid, '(?i)^\[.*?\]|rank[-_ ]?\d+'), '') END AS label,
        CASE WHEN label IS NULL THEN plain_pid
            ELSE try_cast(regexp_extract(replace(pid, label, ' '), '-?\d+') AS BIGINT)
        END AS process
    FROM parsed
)
SELECT
    (ordinality - 1)::BIGINT AS event_id,
    kind,
    cat,
    coalesce(name, '') AS name,
    process AS pid,
    thread AS tid,
    -- Through text, and in 64 bits where it fits: several times faster than multiplying 128 bits.
    try_cast(replace(coalesce(try_cast(ts AS DECIMAL(18,3))::VARCHAR, ts::VARCHAR), '.', '') AS BIGINT) AS start_ns,
    CASE WHEN kind <> 'allocation' THEN try_cast(dur * 1000 AS BIGINT) END AS dur_ns,
    link.device,
    link.stream,
    coalesce(link.correlation, id) AS correlation,
    autograd."Sequence number" AS sequence,
    autograd."Fwd thread id" AS forward_thread,
    args::VARCHAR AS args,
    CASE ph WHEN 'B' THEN 1 WHEN 'E' THEN -1 END AS _edge,
    label AS _label
FROM linked
