-- The templates that each trace uses, as `_details`.
SELECT
    trace_id, detail_id, args, input_dims, input_strides, input_types, concrete_inputs, launch_grid, launched_name,
    collective_call, allocation, stated_step, _edge, _label
FROM (SELECT DISTINCT trace_id, template FROM scanned)
JOIN templates USING (template)
ORDER BY trace_id, detail_id
