-- Groups within one host in which no large collective reaches an eighth of the GPUs' link. PCIe and sockets lie below
-- that, and two GPUs of a board without a switch above. AMD's GPUs have a seventh of their links to each peer.
-- A good collective reaches about two thirds of the link, after some tens of microseconds.
-- Between hosts, a trace does not say what the network is.
WITH hosts AS (
    SELECT
        trace_id, rank,
        coalesce(
            host,  -- which torch 2.11 does not write
            nullif(regexp_extract(_file_name(path), '^(.+)_' || pid || '\.\d+\.pt\.trace\.json', 1), ''),  -- TensorBoard's handler
            'from rank ' || (rank - devices[1])  -- a launcher gives a host's ranks its GPUs in order
        ) AS host
    FROM _members
    JOIN _files USING (trace_id)
),
local_calls AS (
    SELECT trace_id, event_id, members
    FROM _arrivals
    JOIN hosts USING (trace_id, rank)
    QUALIFY count(DISTINCT host) OVER (PARTITION BY meeting_id) = 1
),
rated AS (
    SELECT
        *, bytes * _bus_factor(collective, group_size) AS bus_bytes,
        _rates().gpu_link * if(EXISTS (FROM devices WHERE gpu ILIKE '%instinct%'), (group_size - 1) / 7, 1) AS link
    FROM _sampled_comm
    JOIN local_calls USING (trace_id, event_id)
    WHERE members = group_size AND bytes >= 4 << 20 AND _is_rendezvous(collective)
)
SELECT
    trace_id, weight, event_id, transfer_ns AS time_ns, bus_bytes AS bytes, concat_ws(' ', parallelism, collective) AS place,
    bus_bytes / (link * 2 / 3) + 30_000 AS new_ns, round(link)::BIGINT::VARCHAR AS detail
FROM rated
QUALIFY bus_bytes > 0 AND max(bus_bytes / transfer_ns) OVER (PARTITION BY trace_id, group_name) < link / 8
