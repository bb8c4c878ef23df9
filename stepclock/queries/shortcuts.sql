-- Most traces need few of the rules, and to plan one takes 10 to 50 ms even where it finds nothing. So a session first
-- asks the view `_without_x`, if there is one. Where that has a row, `_x` is empty, and neither it nor its own needs are
-- worked out. The row has the columns of `_x`. A shortcut may use only what `_x` needs.

CREATE VIEW _without_generated_passes AS
SELECT unnest(NULL::STRUCT(trace_id BIGINT, start_ns BIGINT, end_ns BIGINT, name VARCHAR))
WHERE NOT EXISTS (FROM _generating_traces);

CREATE VIEW _without_repeating_ranges AS
SELECT unnest(NULL::STRUCT(trace_id BIGINT, name VARCHAR, source VARCHAR, start_ns BIGINT, end_ns BIGINT))
WHERE NOT EXISTS (FROM _events WHERE kind = 'annotation' AND cat IN ('nvtx', 'roctx'));

CREATE VIEW _without_stated_steps AS
SELECT unnest(NULL::STRUCT(
    trace_id BIGINT, device INTEGER, step INTEGER, source VARCHAR, label VARCHAR, kind VARCHAR, start_ns BIGINT, end_ns BIGINT
))
WHERE NOT EXISTS (FROM _details WHERE stated_step IS NOT NULL);

CREATE VIEW _without_periods AS
SELECT unnest(NULL::STRUCT(trace_id BIGINT, device INTEGER, kernels BIGINT, period BIGINT, first BIGINT, late_comm_ns BIGINT))
WHERE NOT EXISTS (FROM _unmarked_work);

CREATE VIEW _without_inferred_owners AS
SELECT unnest(NULL::STRUCT(trace_id BIGINT, event_id BIGINT, step INTEGER))
WHERE NOT EXISTS (FROM _unmarked_work);

CREATE VIEW _without_attention_spans AS
SELECT unnest(NULL::STRUCT(trace_id BIGINT, tid BIGINT, start_ns BIGINT, dur_ns BIGINT))
WHERE NOT EXISTS (FROM _softmax_traces);

CREATE VIEW _without_scoped_work AS
SELECT unnest(NULL::STRUCT(
    trace_id BIGINT, event_id BIGINT, scope_bits HUGEINT, scope_op VARCHAR, scope_module VARCHAR, scope_layer INTEGER,
    scope_phase VARCHAR
))
WHERE NOT EXISTS (FROM _scope_events);

CREATE VIEW _without_module_paths AS
SELECT unnest(NULL::STRUCT(trace_id BIGINT, module_id BIGINT, module VARCHAR))
WHERE NOT EXISTS (FROM _events WHERE kind = 'frame');

CREATE VIEW _without_called_collectives AS
SELECT unnest(NULL::STRUCT(trace_id BIGINT, event_id BIGINT, called VARCHAR))
WHERE NOT EXISTS (FROM _generic_comm_work);

CREATE VIEW _without_step_batches AS
SELECT unnest(NULL::STRUCT(
    trace_id BIGINT, device INTEGER, step INTEGER, kind VARCHAR, label VARCHAR, pass VARCHAR, prefill_requests BIGINT,
    decode_requests BIGINT, prefill_tokens BIGINT, decode_tokens BIGINT, prefill_kv_tokens BIGINT, decode_kv_tokens BIGINT,
    prefill_pairs BIGINT, decode_pairs BIGINT, requests BIGINT, tokens BIGINT, kv_tokens BIGINT, iteration INTEGER
))
WHERE NOT EXISTS (FROM _steps WHERE kind IS NOT NULL);

CREATE VIEW _without_graph_matches AS
SELECT unnest(NULL::STRUCT(
    trace_id BIGINT, event_id BIGINT, op VARCHAR, model_op VARCHAR, phase VARCHAR, module VARCHAR, layer INTEGER,
    source VARCHAR, op_trace_id BIGINT, op_id BIGINT, has_same_grids BOOLEAN, is_matched BOOLEAN, has_layers BOOLEAN
))
WHERE NOT EXISTS (FROM _replaying_runs);

CREATE VIEW _without_early_transfers AS
SELECT unnest(NULL::STRUCT(run VARCHAR, rank INTEGER, trace_id BIGINT, device INTEGER, step INTEGER, transfer_ns HUGEINT))
WHERE NOT EXISTS (FROM _transfer_classes);

CREATE VIEW _without_hidden_host_time AS
SELECT unnest(NULL::STRUCT(run VARCHAR, rank INTEGER, device INTEGER, hidden_ns HUGEINT))
WHERE NOT EXISTS (FROM _early_transfers);

CREATE VIEW _without_outdated_traces AS
SELECT NULL::BIGINT AS trace_id
WHERE NOT EXISTS (FROM _files AS f JOIN _readers AS r USING (format) WHERE f.reader_version < r.version);
