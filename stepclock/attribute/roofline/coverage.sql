-- The summed time of the report's work, and how much of it has a roofline: for all attention and compute, and for GEMMs
-- and attention alone.
WITH work AS (
    SELECT
        matched.op, k.dur_ns, r.event_id IS NOT NULL AS is_covered,
        _multiplies(k.bucket, c.category) AS is_product
    FROM _report_kernels AS k
    JOIN (SELECT trace_id, event_id, op FROM _matched_kernels) AS matched USING (trace_id, event_id)
    JOIN _classes AS c USING (trace_id, class_id)
    LEFT JOIN (SELECT trace_id, unnest(event_ids) AS event_id FROM _call_costs) AS r USING (trace_id, event_id)
    WHERE k.bucket IN ('attention', 'compute')
),
by_op AS (
    SELECT
        op, sum(dur_ns) AS all_ns, sum(if(is_covered, dur_ns, 0)) AS covered_ns,
        sum(if(is_product, dur_ns, 0)) AS product_ns, sum(if(is_product AND is_covered, dur_ns, 0)) AS covered_product_ns
    FROM work
    GROUP BY op
)
SELECT
    sum(covered_ns) / nullif(sum(all_ns), 0) AS share,
    sum(covered_product_ns) / nullif(sum(product_ns), 0) AS product_share,
    first(op ORDER BY all_ns - covered_ns DESC, op) AS uncovered_op,
    first(op ORDER BY product_ns - covered_product_ns DESC, op) AS uncovered_product
FROM by_op
