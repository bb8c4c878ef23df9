-- A cache of 8 bits halves what attention reads while decoding. With its scaling, FlashAttention 3 saves about 30%.
SELECT trace_id, weight, event_id, time_ns, place, dur_ns * (1 - 0.3 * explained) AS new_ns
FROM _served_work
WHERE part = 'attention' AND step_kind = 'decode' AND coalesce(_served().kv_value_bytes, 2) = 2
    AND NOT EXISTS (FROM _sampled_work WHERE _shows_fp8_cache(bucket, category, name))
