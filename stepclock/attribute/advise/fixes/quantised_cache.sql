-- A cache of 8 bits halves the time that attention spends reading it, while decoding.
SELECT trace_id, weight, event_id, time_ns, place, dur_ns * (1 - explained / 2) AS new_ns
FROM _served_work
WHERE part = 'attention' AND step_kind = 'decode' AND coalesce(_served().kv_value_bytes, 2) = 2
    AND NOT EXISTS (FROM _sampled_work WHERE _shows_fp8_cache(bucket, category, name))
