-- The caches of a new database, still empty. Its views need their columns, which would take half a second to plan.
-- A test holds these to the caches' own SQL.

CREATE TABLE store.main._activity_names (
    trace_id BIGINT, kind VARCHAR, name VARCHAR, activity VARCHAR, cause VARCHAR, blocks BOOLEAN, enqueues BOOLEAN
);
CREATE TABLE store.main._gpu_windows (trace_id BIGINT, device INTEGER, start_ns BIGINT, end_ns BIGINT);
CREATE TABLE store.main._markers (
    trace_id BIGINT, name VARCHAR, source VARCHAR, start_ns BIGINT, end_ns BIGINT, until_ns BIGINT, number INTEGER
);
CREATE TABLE store.main._doubts (trace_id BIGINT, doubt VARCHAR, events BIGINT, dur_ns BIGINT);
CREATE TABLE store.main._classes (
    trace_id BIGINT, class_id INTEGER, kind VARCHAR, name VARCHAR, bucket VARCHAR, category VARCHAR, rule VARCHAR
);
CREATE TABLE store.main._kernels (
    trace_id BIGINT, event_id BIGINT, device INTEGER, stream BIGINT, step INTEGER, start_ns BIGINT, dur_ns BIGINT,
    class_id INTEGER, bucket VARCHAR, is_kernel BOOLEAN, launch_id BIGINT, launch_ns BIGINT, tid BIGINT, op_id BIGINT,
    op VARCHAR, model_op VARCHAR, annotation VARCHAR, module VARCHAR, phase VARCHAR
);
CREATE TABLE store.main._collectives (
    trace_id BIGINT, event_id BIGINT, device INTEGER, step INTEGER, class_id INTEGER, launch_ns BIGINT, start_ns BIGINT,
    dur_ns BIGINT, phase VARCHAR, collective VARCHAR, bytes BIGINT, shard_bytes BIGINT, input_bytes BIGINT,
    group_name VARCHAR, group_description VARCHAR, group_size INTEGER, first_rank INTEGER, stride INTEGER,
    sequence BIGINT, transfers STRUCT(sends BOOLEAN, peer INTEGER)[], is_torch BOOLEAN, hint VARCHAR
);
CREATE TABLE store.main._steps (
    trace_id BIGINT, device INTEGER, step INTEGER, source VARCHAR, label VARCHAR, kind VARCHAR, start_ns BIGINT,
    end_ns BIGINT
);
CREATE TABLE store.main._segments (
    trace_id BIGINT, device INTEGER, step INTEGER, start_ns BIGINT, dur_ns BIGINT, bucket VARCHAR, event_id BIGINT,
    hides_comm BOOLEAN, in_gpu_window BOOLEAN
);
CREATE TABLE store.main._idle_parts (
    trace_id BIGINT, device INTEGER, step INTEGER, in_gpu_window BOOLEAN, segment_ns BIGINT, start_ns BIGINT,
    dur_ns BIGINT, next_id BIGINT, cause VARCHAR, evidence VARCHAR, is_outside_ops BOOLEAN
);
CREATE TABLE store.main._misread_traces (trace_id BIGINT);
CREATE TABLE store.main._totals (
    trace_id BIGINT, device INTEGER, step INTEGER, in_gpu_window BOOLEAN, wall_ns BIGINT, attention_ns BIGINT,
    compute_ns BIGINT, comm_ns BIGINT, memory_ns BIGINT, idle_ns BIGINT, comm_overlapped_ns BIGINT
);
CREATE TABLE store.main._held_totals (
    trace_id BIGINT, device INTEGER, step INTEGER, in_gpu_window BOOLEAN, bucket VARCHAR, class_id INTEGER,
    phase VARCHAR, held_ns BIGINT
);
CREATE TABLE store.main._owned (
    trace_id BIGINT, device INTEGER, step INTEGER, class_id INTEGER, calls BIGINT, kernels BIGINT, total_ns BIGINT,
    in_optimizer BOOLEAN
);
