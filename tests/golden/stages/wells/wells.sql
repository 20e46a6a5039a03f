-- 1. load Report

-- 2. load Sample

-- 3. load Well

-- 4. load Unsafe$input

-- 5. query Mention
-- from wells.ddl:15
SELECT DISTINCT "w"::BIGINT AS "w", "cue"::VARCHAR AS "cue" FROM (
SELECT t0."well" AS "w", t1.element AS "cue" FROM "Report" AS t0 CROSS JOIN unnest(regexp_extract_all(lower(t0."text"), 'stains|metallic|clear|no complaints')) AS t1(element)
) AS matches;

-- 6. query Worst
-- from wells.ddl:12
SELECT DISTINCT "w"::BIGINT AS "w", "max"::DOUBLE AS "max" FROM (
SELECT "$0" AS "w", max("$1") AS "max" FROM (
SELECT t0."well" AS "$0", t0."arsenic" AS "$1" FROM "Sample" AS t0
) AS matches GROUP BY ("$0")
) AS matches;

-- 7. query Unsafe$labels
-- from wells.ddl:9, wells.ddl:13
SELECT "id"::BIGINT AS "id", "location"::STRUCT(x DOUBLE, y DOUBLE, shape BLOB) AS "location", "$label"::BOOLEAN AS "$label", "$source"::BIGINT AS "$source", "$line"::BIGINT AS "$line" FROM (
SELECT t0."id" AS "id", t0."location" AS "location", t0."label" AS "$label", (-1)::BIGINT AS "$source", t0."$row" AS "$line" FROM "Unsafe$input" AS t0
UNION ALL
SELECT t0."id" AS "id", t0."location" AS "location", (t1."max" > 10.0e0) AS "$label", 0::BIGINT AS "$source", 0::BIGINT AS "$line" FROM "Well" AS t0 CROSS JOIN "Worst" AS t1 WHERE t1."w" = t0."id"
) AS matches;

-- 8. query Unsafe$atoms
-- from wells.ddl:9, bias
SELECT DISTINCT "id"::BIGINT AS "id", "location"::STRUCT(x DOUBLE, y DOUBLE, shape BLOB) AS "location" FROM (
SELECT t0."id" AS "id", t0."location" AS "location" FROM "Unsafe$labels" AS t0
UNION ALL
SELECT t0."id" AS "id", t0."location" AS "location" FROM "Well" AS t0 WHERE (t0."id" IS NOT NULL) AND (t0."location" IS NOT NULL)
) AS matches WHERE matches."id" IS NOT NULL;

-- 9. query Unsafe$rows
-- from no rule
SELECT "id", "location", row_number() OVER (ORDER BY "$cell", "id", "location") - 1 AS "$row" FROM (SELECT *, "$x" | ("$y" << 1) AS "$cell" FROM (SELECT * REPLACE (("$x" | ("$x" << 1)) & 1431655765 AS "$x", ("$y" | ("$y" << 1)) & 1431655765 AS "$y") FROM (SELECT * REPLACE (("$x" | ("$x" << 2)) & 858993459 AS "$x", ("$y" | ("$y" << 2)) & 858993459 AS "$y") FROM (SELECT * REPLACE (("$x" | ("$x" << 4)) & 252645135 AS "$x", ("$y" | ("$y" << 4)) & 252645135 AS "$y") FROM (SELECT * REPLACE (("$x" | ("$x" << 8)) & 16711935 AS "$x", ("$y" | ("$y" << 8)) & 16711935 AS "$y") FROM (SELECT *, coalesce(TRY_CAST(("location".x - "$x0") / "$side" * 65535 AS BIGINT), 0) AS "$x", coalesce(TRY_CAST(("location".y - "$y0") / "$side" * 65535 AS BIGINT), 0) AS "$y" FROM "Unsafe$atoms" CROSS JOIN (SELECT min("location".x) AS "$x0", min("location".y) AS "$y0", greatest(max("location".x) - min("location".x), max("location".y) - min("location".y), 1e-300) AS "$side" FROM "Unsafe$atoms") AS extent)))))) AS placed;

-- 10. solve Unsafe
-- evidence on Unsafe
SELECT "$row" AS row, "$label" AS label, "$source" AS source, "$line" AS line FROM "Unsafe$labels" AS l JOIN "Unsafe$rows" AS r ON r."id" IS NOT DISTINCT FROM l."id" AND r."location" IS NOT DISTINCT FROM l."location" WHERE "$label" IS NOT NULL ORDER BY ALL;
-- factors depth, weight learned: Unsafe
SELECT t1."$row" AS "a0", t0."depth" AS "feature" FROM "Well" AS t0 CROSS JOIN "Unsafe$rows" AS t1 WHERE t1."id" = t0."id" AND t1."location" = t0."location";
-- factors bias, weight learned: Unsafe
SELECT t1."$row" AS "a0" FROM "Well" AS t0 CROSS JOIN "Unsafe$rows" AS t1 WHERE t1."id" = t0."id" AND t1."location" = t0."location";
-- factors cue, weight learned: Unsafe
SELECT t2."$row" AS "a0", t1."cue" AS "k0" FROM "Well" AS t0 CROSS JOIN "Mention" AS t1 CROSS JOIN "Unsafe$rows" AS t2 WHERE t1."w" = t0."id" AND t2."id" = t0."id" AND t2."location" = t0."location";

-- 11. query ToSample
-- from wells.ddl:21
SELECT DISTINCT "well"::BIGINT AS "well", "risk"::DOUBLE AS "risk" FROM (
SELECT t0."id" AS "well", t0."$probability" AS "risk" FROM "Unsafe" AS t0 WHERE (t0."$probability" > 0.5e0) AND (NOT EXISTS (SELECT 1 FROM "Sample" AS t1 WHERE t1."well" = t0."id"))
) AS matches;

