-- 1. query Condition
-- from hospitals.ddl:7
SELECT DISTINCT "name"::VARCHAR AS "name" FROM (
SELECT * FROM (VALUES ('heart attack'), ('pneumonia'), ('stroke')) AS facts("name")
) AS matches;

-- 2. load Report

-- 3. load Zip

-- 4. find doubtful cells in Report by range, provider, listed, place, percent

-- 5. solve repaired Report

-- 6. query Reports
-- from hospitals.ddl:16
SELECT DISTINCT "city"::VARCHAR AS "city", "count"::BIGINT AS "count" FROM (
SELECT "$0" AS "city", count("$1") AS "count" FROM (
SELECT t0."city" AS "$0", t0."id" AS "$1" FROM "repaired Report" AS t0
) AS matches GROUP BY ("$0")
) AS matches;

