-- The chosen ranks, the most telling first: stragglers, then by the time that each spends on its own.
SELECT rank, coalesce(bool_or(is_straggler), false) AS is_straggler
FROM _split
LEFT JOIN _own_times USING (run, rank)
WHERE is_chosen
GROUP BY rank
ORDER BY 2 DESC, max(own_ns) DESC, rank
