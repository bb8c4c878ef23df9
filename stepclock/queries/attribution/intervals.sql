-- Joins on time, as hash joins on bins of time. A range join is quadratic here, and a tree will not do, since
-- annotations and Python frames do not always nest properly.
--
-- Each join takes the names of two tables, views or CTEs, and returns the columns of both. As in a NATURAL JOIN, the
-- columns that both have must be equal: give both `trace_id`, and `tid` to stay on one thread, and no other name twice.

-- Bins of 131 µs, and of 17 ms. The offset keeps the two kinds apart.
CREATE MACRO _fine_bin(at_ns) AS at_ns >> 17;
CREATE MACRO _coarse_bin(at_ns) AS (at_ns >> 24) + (1::BIGINT << 48);

-- A span is filed under every bin that it touches: fine ones if it is under 4 ms, else coarse ones.
CREATE MACRO _span_bins(start_ns, dur_ns) AS
CASE WHEN dur_ns < 4_000_000
    THEN generate_series(_fine_bin(start_ns), _fine_bin(start_ns + dur_ns))
    ELSE generate_series(_coarse_bin(start_ns), _coarse_bin(start_ns + dur_ns))
END;

-- Each instant (`at_ns`) with every span (`start_ns`, `dur_ns`) that holds it. A span holds its start and not its end.
-- Old traces round short spans down to no time at all; such a span still holds its own start.
CREATE MACRO _instants_in_spans(instant_table, span_table) AS TABLE
SELECT * EXCLUDE (bin)
FROM (SELECT *, unnest(_span_bins(start_ns, dur_ns)) AS bin FROM query_table(span_table))
NATURAL JOIN (SELECT *, unnest([_fine_bin(at_ns), _coarse_bin(at_ns)]) AS bin FROM query_table(instant_table))
WHERE at_ns >= start_ns AND at_ns < start_ns + greatest(dur_ns, 1);

-- A quick test for the spans of such a join, where the instants are few. Most spans are short and far from all of them.
CREATE MACRO _is_near_instants(start_ns, dur_ns, instant_table) AS
_fine_bin(start_ns + dur_ns) > _fine_bin(start_ns) + 1
OR _fine_bin(start_ns) IN (SELECT unnest([_fine_bin(i.at_ns) - 1, _fine_bin(i.at_ns)]) FROM query_table(instant_table) AS i);

-- Bins of 1 ms, for spans of any length.
CREATE MACRO _overlap_bin(at_ns) AS at_ns >> 20;
CREATE MACRO _overlap_bins(from_ns, to_ns) AS generate_series(_overlap_bin(from_ns), _overlap_bin(to_ns));

-- Each span (`start_ns`, `dur_ns`) with every range (`from_ns`, `to_ns`) that overlaps it, cut to the part within the
-- span. A pair can share many bins, and counts in the one where its overlap begins.
CREATE MACRO _overlaps(span_table, range_table) AS TABLE
SELECT * EXCLUDE (bin) REPLACE (greatest(from_ns, start_ns) AS from_ns, least(to_ns, start_ns + dur_ns) AS to_ns)
FROM (SELECT *, unnest(_overlap_bins(start_ns, start_ns + dur_ns)) AS bin FROM query_table(span_table))
NATURAL JOIN (SELECT *, unnest(_overlap_bins(from_ns, to_ns)) AS bin FROM query_table(range_table))
WHERE from_ns < start_ns + dur_ns AND to_ns > start_ns AND bin = _overlap_bin(greatest(from_ns, start_ns));

-- Of two spans around one instant, the inner has the smaller size: it is shorter or, failing that, was written later.
CREATE MACRO _size(dur_ns, event_id) AS dur_ns * 65536 - (event_id & 65535);
