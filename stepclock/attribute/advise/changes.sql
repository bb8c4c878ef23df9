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
CREATE OR REPLACE TABLE fix_changes (
    finding VARCHAR, trace_id BIGINT, weight DOUBLE, event_id BIGINT, new_ns DOUBLE, added_ns DOUBLE, is_graphed BOOLEAN,
    is_hidden BOOLEAN, best_ns DOUBLE, worst_ns DOUBLE, host_start_ns BIGINT, host_ns BIGINT, kept DOUBLE, sync_id BIGINT,
    time_ns DOUBLE, bytes DOUBLE, place VARCHAR, source VARCHAR, detail VARCHAR
)
