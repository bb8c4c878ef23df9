-- What `_files` records of each trace. Where times are suspect, garbage.sql corrects the extent and the devices.
WITH named AS (
    SELECT
        trace_id, kind, name, device, count(*) AS events, max(pid) AS pid, min(start_ns) AS first_ns,
        greatest(max(start_ns), max(try(start_ns + dur_ns))) AS last_ns,
        count(start_ns) < events OR first_ns < 1 OR max(start_ns) >= 1::BIGINT << 62
            OR min(dur_ns) < 0 OR max(dur_ns) > $day_ns AS has_bad_times,
        count(dur_ns) < events AS lacks_durations
    FROM raw
    WHERE kind <> 'other'
    GROUP BY trace_id, kind, name, device
),
surveyed AS (
    SELECT
        trace_id, min(first_ns) AS start_ns, max(last_ns) AS end_ns,
        max(pid) FILTER (kind IN ('op', 'call', 'annotation', 'frame')) AS pid,
        bool_or(has_bad_times IS true OR (lacks_durations AND kind NOT IN ('forward_link', 'backward_link', 'allocation')))
            OR end_ns::DOUBLE - start_ns > $day_ns AS is_suspect,
        list_sort(list_distinct(list(device) FILTER (device IS NOT NULL))) AS devices,
        sum(events) FILTER (kind = 'call' AND contains(name, 'BeginCapture'))::BIGINT AS graph_captures,
        sum(events) FILTER (kind = 'call' AND contains(name, 'GraphLaunch'))::BIGINT AS graph_launches,
        -- The step markers of vLLM and SGLang, or their own ops.
        bool_or(
            kind IN ('op', 'annotation')
            AND regexp_matches(name, '^(execute_(\w+_)?(context|new)_\d|step\[[A-Z]|(vllm|sglang|sgl_kernel)::)')
        ) AS serves
    FROM named
    GROUP BY trace_id
)
SELECT
    trace_id, start_ns, end_ns, pid, is_suspect, coalesce(devices, []) AS devices,
    coalesce(graph_captures, 0) AS graph_captures, coalesce(graph_launches, 0) AS graph_launches,
    coalesce(serves, false) AS serves
FROM (SELECT unnest($trace_ids::BIGINT[]) AS trace_id)
LEFT JOIN surveyed USING (trace_id)
