-- What a store keeps of its traces, whichever profiler wrote them. These tables are append-only; all others are derived
-- from them. A reader leaves NULL what its format lacks. A change here is a new store format.
-- Times are on the trace's own clock: public views add `_files.base_ns`.

-- One row per event of a trace, less the arrows from launches to kernels. For its shapes and other arguments, read
-- `_detailed_events`. Where a column's compression is given, DuckDB is spared trying the others.
CREATE TABLE _events (
    trace_id BIGINT USING COMPRESSION rle,  -- from the file's SHA-256, its reader's version and the trace's place in the file
    event_id BIGINT USING COMPRESSION bitpacking,  -- position among the trace's events
    kind VARCHAR,  -- one of those that the view `events` lists
    cat VARCHAR,  -- the profiler's own category; 'overhead' marks work of the profiler itself. Under 'scope', the
    -- name says where in the program a piece of work is from, and `correlation` is that work's `event_id`
    name VARCHAR,
    pid BIGINT USING COMPRESSION rle,
    tid BIGINT,
    start_ns BIGINT USING COMPRESSION bitpacking,
    dur_ns BIGINT USING COMPRESSION bitpacking,
    device INTEGER,  -- for GPU work only
    stream BIGINT,
    correlation BIGINT,  -- joins work to its launch, and the two ends of a forward-backward link
    sequence BIGINT,  -- autograd's number, on ops that ran with gradients on and on their backward ops
    forward_thread BIGINT USING COMPRESSION rle,  -- above 0 on backward ops
    -- Of a copy or a memset; of an allocation, and negative for a release; or of the first input of a backend's range
    -- around a collective, such as nccl:all_reduce.
    size_bytes BIGINT,
    stated_owner INTEGER USING COMPRESSION rle,  -- where a file states its steps, as an export does: the step that owns a piece of work
    detail_id BIGINT USING COMPRESSION bitpacking,  -- its row of `_details`
    counters STRUCT(a BIGINT, b BIGINT, c BIGINT, d BIGINT)  -- the numbers in its `args` that count up, such as ids
);

-- What is bulky of an event, and seldom read. A job repeats itself, so many events may share a row.
CREATE TABLE _details (
    trace_id BIGINT,
    detail_id BIGINT,
    -- The profiler's own arguments as JSON, for users and exports only. The characters 1 to 4, which JSON never holds,
    -- stand for the event's `counters`.
    args VARCHAR USING COMPRESSION zstd,
    input_dims VARCHAR,  -- of an op, as JSON: [[2,3],[]]. An input that is a list of tensors nests once more
    input_strides VARCHAR,  -- of an op, laid out as `input_dims`. A stride of 0 marks an expanded dimension
    input_types VARCHAR[],  -- of an op, as C++ spells them: float, c10::BFloat16, Scalar
    concrete_inputs VARCHAR[],  -- of an op: the value of each scalar input, and '' for the others
    launch_grid BIGINT[],  -- of a kernel, and of a call with a `launched_name`: its blocks in x, y and z
    launched_name VARCHAR,  -- of a call: the kernel that it launches, where the profiler says
    -- On a collective's kernel, or on the host op that launches it.
    collective_call STRUCT(
        operation VARCHAR,  -- in lower case, such as allreduce, all_gather or send
        in_bytes BIGINT,  -- this rank's input
        out_bytes BIGINT,  -- this rank's output
        group_name VARCHAR,  -- as in `_files.process_groups`
        group_description VARCHAR,
        group_size INTEGER,
        first_rank INTEGER,  -- of the group
        stride INTEGER,  -- between the group's ranks
        peer INTEGER,  -- of a send or a receive, as a rank of the job; but see views/communicators.sql
        sequence BIGINT  -- the call's number in its group
    ),
    -- On events of that kind. `device` is -1 for host memory, and the totals are those after the event.
    allocation STRUCT(device INTEGER, address UBIGINT, allocated_bytes BIGINT, reserved_bytes BIGINT),
    -- Where a file states its steps, as an export does: on an event that spans one, with its columns of `steps`.
    stated_step STRUCT(device INTEGER, step INTEGER, source VARCHAR, label VARCHAR)
);

-- Each event with its details. These are the columns that a reader writes, and that a Parquet store keeps.
CREATE VIEW _detailed_events AS
SELECT * EXCLUDE (detail_id, counters) REPLACE (
    CASE WHEN counters IS NULL THEN args ELSE
        replace(replace(replace(replace(
            args, chr(1), counters.a::VARCHAR), chr(2), counters.b::VARCHAR), chr(3), counters.c::VARCHAR), chr(4), counters.d::VARCHAR
        )
    END AS args
)
FROM _events
JOIN _details USING (trace_id, detail_id);

-- One row per trace, committed together with its events. A trace is what one file holds of one process.
CREATE TABLE _files (
    trace_id BIGINT,
    sha256 VARCHAR,  -- of the whole file
    format VARCHAR,
    reader_version INTEGER,
    part INTEGER,  -- its place among the file's traces, from 0
    parts INTEGER,  -- how many the file holds
    events BIGINT,
    garbage BIGINT,
    declared_rank INTEGER,
    world_size INTEGER,
    host VARCHAR,
    pid BIGINT,
    devices INTEGER[],  -- those that did work
    graph_captures BIGINT,  -- how many CUDA graphs it recorded
    graph_launches BIGINT,  -- how often it replayed one
    base_ns BIGINT,  -- the calendar time at which the trace's clock reads 0
    start_ns BIGINT,
    end_ns BIGINT,
    salvaged BOOLEAN,
    serves BOOLEAN,  -- whether the process is known to be an inference server's
    metadata VARCHAR,  -- the profiler's own, as a JSON object, for users and exports only
    -- The views `devices` and `process_groups` explain the fields of these two.
    gpus STRUCT(device INTEGER, name VARCHAR, memory_bytes BIGINT, compute_capability VARCHAR, multiprocessors INTEGER)[],
    process_groups STRUCT(name VARCHAR, description VARCHAR, backend VARCHAR, size INTEGER, ranks INTEGER[])[],
    warnings STRUCT(code VARCHAR, message VARCHAR)[]
);

-- One row per revision of a run, written once all its files are in. The last revision is the run.
CREATE TABLE _runs (
    run VARCHAR,
    revision INTEGER,
    loaded_at TIMESTAMP,
    -- Cycle 0 marks a capture: a trace that is not reported, and only names the kernels in the others' CUDA graphs.
    members STRUCT(trace_id BIGINT, path VARCHAR, rank INTEGER, cycle INTEGER)[],
    sidecars STRUCT(path VARCHAR, kind VARCHAR, text VARCHAR)[],
    skipped STRUCT(path VARCHAR, reason VARCHAR)[],
    warnings STRUCT(code VARCHAR, message VARCHAR)[]
);
