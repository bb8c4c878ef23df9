-- What every fix changes. Each file of fixes/ gives rows with `trace_id`, `weight` and any of these:
--   event_id, new_ns: a piece of work and its new duration; 0 removes it
--   added_ns: how much longer that work gets, as a side effect that can be avoided
--   best_ns, worst_ns: its duration in the best case and the worst, where the fix may or may not change it
--   is_graphed: that work follows the work before it without a gap
--   is_hidden: that work runs beside the rest, and holds nothing up
--   host_start_ns, host_ns, kept: a span of the host, and the share of its working time that remains
--   sync_id: a call that no longer waits for the GPU
--   time_ns, bytes: what the row takes and moves now; rows with a time are counted as evidence
--   place, source, detail: where it is, as the reader would look for it, and what else the fix's words need
CREATE OR REPLACE TEMP TABLE fix_changes AS
SELECT
    NULL::VARCHAR AS finding, NULL::BIGINT AS trace_id, NULL::DOUBLE AS weight, NULL::BIGINT AS event_id,
    NULL::DOUBLE AS new_ns, NULL::DOUBLE AS added_ns, NULL::BOOLEAN AS is_graphed, NULL::BOOLEAN AS is_hidden,
    NULL::DOUBLE AS best_ns, NULL::DOUBLE AS worst_ns, NULL::BIGINT AS host_start_ns, NULL::BIGINT AS host_ns,
    NULL::DOUBLE AS kept, NULL::BIGINT AS sync_id, NULL::DOUBLE AS time_ns, NULL::DOUBLE AS bytes,
    NULL::VARCHAR AS place, NULL::VARCHAR AS source, NULL::VARCHAR AS detail
WHERE false
$fixes
