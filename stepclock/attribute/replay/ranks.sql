-- The chosen ranks, with the kernels that each runs in a step.
SELECT rank, max(kernels / periods) AS kernels FROM _report_devices WHERE is_chosen GROUP BY rank ORDER BY rank
