-- Speculative decoding: the work of a draft model that has no step of its own.

-- vLLM may give its draft model no range. After the step's marker it computes the logits, samples, and then drafts. So
-- where a server verifies several tokens a request and runs attention there, the second run of products starts the draft.
-- The logits may also come within the marker. The draft then starts with the first run that follows a sampling kernel.
CREATE VIEW _unmarked_drafts AS
WITH speculating AS (
    SELECT trace_id FROM _steps JOIN _label_batches USING (label) WHERE decode_tokens > decode_requests
),
after_markers AS (
    SELECT trace_id, end_ns AS start_ns, until_ns - end_ns AS dur_ns
    FROM _markers
    SEMI JOIN speculating USING (trace_id)
    WHERE source = 'serving' AND starts_with(name, 'execute_') AND until_ns > end_ns
),
launches AS (
    SELECT
        trace_id, device, event_id, launch_ns AS at_ns, start_ns AS work_ns, k.bucket, category,
        _multiplies(k.bucket, category) AS is_product
    FROM _kernels AS k
    JOIN _classes USING (trace_id, class_id)
    SEMI JOIN speculating USING (trace_id)
),
marked AS (
    SELECT
        *, is_product AND NOT lag(is_product, 1, false) OVER in_order AS starts_run,
        bool_or(category = 'sampling') OVER in_order AS has_sampled
    FROM _instants_in_spans('launches', 'after_markers')
    WINDOW in_order AS (PARTITION BY trace_id, device, start_ns ORDER BY work_ns, event_id)
)
SELECT trace_id, event_id
FROM marked
WINDOW own AS (PARTITION BY trace_id, device, start_ns), so_far AS (own ORDER BY work_ns, event_id)
QUALIFY bool_or(bucket = 'attention') OVER own
    AND (count_if(starts_run) OVER so_far > 1 OR bool_or(starts_run AND has_sampled) OVER so_far);

-- That, and the work that was launched within a draft model's range.
CREATE VIEW _drafted_work AS
WITH draft_names AS (
    SELECT name
    FROM (SELECT DISTINCT name FROM _events WHERE kind = 'annotation')
    WHERE _speculative_pass(name) = 'draft'
),
ranges AS (
    SELECT trace_id, start_ns, dur_ns FROM _events SEMI JOIN draft_names USING (name) WHERE kind = 'annotation'
),
launches AS (
    SELECT trace_id, event_id, launch_ns AS at_ns FROM _kernels SEMI JOIN ranges USING (trace_id)
)
SELECT trace_id, event_id, true AS is_drafted FROM _instants_in_spans('launches', 'ranges')
UNION SELECT trace_id, event_id, true FROM _unmarked_drafts;
