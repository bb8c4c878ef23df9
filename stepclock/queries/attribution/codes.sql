-- Words that travel as one byte between the steps of the attribution, which sorts, joins and keeps many rows of them.
-- Caches hold them as text again. So does a CASE or an `if` that has plain text in any branch.

CREATE MACRO _coded_kind(kind) AS try_cast(kind AS ENUM('host', 'kernel', 'memcpy', 'memset'));
CREATE MACRO _coded_phase(phase) AS phase::ENUM('backward', 'forward', 'optimizer', 'recompute');
CREATE MACRO _coded_lane(lane) AS lane::ENUM('attention', 'compute', 'comm', 'memory', 'step', 'window');
