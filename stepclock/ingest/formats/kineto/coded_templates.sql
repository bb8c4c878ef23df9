-- The templates with their texts as enums. Parquet takes those as they are, where it would hash each event's own text.
CREATE TEMP TYPE kinds AS ENUM (SELECT DISTINCT kind FROM templates);
CREATE TEMP TYPE cats AS ENUM (SELECT DISTINCT coalesce(cat, '') FROM templates);
CREATE TEMP TYPE names AS ENUM (SELECT DISTINCT name FROM templates);

CREATE TEMP VIEW coded_templates AS
WITH coded AS MATERIALIZED (
    SELECT
        * REPLACE (kind::kinds AS kind, cat::cats AS cat, name::names AS name),
        kind IN ('kernel', 'memcpy', 'memset') AS is_work
    FROM templates
)
FROM coded;
