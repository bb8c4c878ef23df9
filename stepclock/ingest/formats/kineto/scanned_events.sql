-- The scanner's rows as `_events`. A template has 0 where a number was lifted and a row has 0 where none was, so their
-- sum is the event's own, or NULL where that number means nothing for its kind. Arrows have no template.
SELECT
    trace_id, event_id, kind, cat, name,
    t.pid + s.pid AS pid,
    t.tid + s.tid AS tid,
    start_ns + ts_ns AS start_ns,
    t.dur_ns + s.dur_ns AS dur_ns,
    -- Where Kineto leaves them unsaid, work lies in the row of its device and stream.
    CASE WHEN is_work THEN coalesce(device, try_cast(t.pid + s.pid AS INTEGER), 0) END AS device,
    CASE WHEN is_work THEN coalesce(stream, t.tid + s.tid) END AS stream,
    correlation + c AS correlation,
    nullif(sequence + c, -1) AS sequence,
    forward_thread, size_bytes, stated_owner, detail_id,
    {a: a, b: b, c: c, d: d} AS counters
FROM scanned AS s
JOIN coded_templates AS t USING (template)
