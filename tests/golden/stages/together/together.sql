-- 1. load Zip

-- 2. load Home

-- 3. load Known

-- 4. load Lead$input

-- 5. query Sole
-- from together.ddl:21
SELECT DISTINCT "city"::VARCHAR AS "city", "zip"::VARCHAR AS "zip" FROM (
SELECT t0."city" AS "city", t0."zip" AS "zip" FROM "Zip" AS t0 WHERE (NOT EXISTS (SELECT 1 FROM "Zip" AS t1 WHERE (t1."zip" != t0."zip") AND t1."city" = t0."city"))
) AS matches;

-- 6. query Town
-- from together.ddl:12
SELECT DISTINCT "c"::VARCHAR AS "c" FROM (
SELECT t0."city" AS "c" FROM "Zip" AS t0
) AS matches;

-- 7. extract Parsed from Home[line]

-- 8. query Parsed$rows$10000
-- from together.ddl:13
SELECT DISTINCT "id"::BIGINT AS "id" FROM (
SELECT t0."id" AS "id" FROM "Parsed$rows" AS t0
) AS matches;

-- 9. solve Parsed
-- factors town, weight 6.0: any Parsed
SELECT (SELECT list(DISTINCT t2."$row" ORDER BY t2."$row") FROM "Parsed$rows" AS t2 WHERE t2."id" = t1."id" AND t2."city" = t0."c") AS "a0" FROM "Town" AS t0 CROSS JOIN "Parsed$rows$10000" AS t1;
-- factors pair, weight 6.0: any Parsed
SELECT (SELECT list(DISTINCT t2."$row" ORDER BY t2."$row") FROM "Parsed$rows" AS t2 WHERE t2."id" = t1."id" AND t2."city" = t0."city" AND t2."zip" = t0."zip") AS "a0" FROM "Zip" AS t0 CROSS JOIN "Parsed$rows$10000" AS t1;

-- 10. query Address
-- from together.ddl:18
SELECT DISTINCT "id"::BIGINT AS "id", "house"::VARCHAR AS "house", "street"::VARCHAR AS "street", "city"::VARCHAR AS "city", "zip"::VARCHAR AS "zip" FROM (
SELECT t0."id" AS "id", t0."house" AS "house", t0."street" AS "street", t0."city" AS "city", t0."zip" AS "zip" FROM "Parsed" AS t0 WHERE t0."$true" = TRUE
) AS matches;

-- 11. find doubtful cells in Address by by_city, by_zip

-- 12. solve repaired Address

-- 13. query Located
-- from together.ddl:27
SELECT DISTINCT "i"::BIGINT AS "i", "p"::STRUCT(x DOUBLE, y DOUBLE, shape BLOB) AS "p", "lead"::BOOLEAN AS "lead" FROM (
SELECT t0."id" AS "i", t1."centre" AS "p", t2."lead" AS "lead" FROM "repaired Address" AS t0 CROSS JOIN "Zip" AS t1 CROSS JOIN "Home" AS t2 WHERE t1."zip" = t0."zip" AND t2."id" = t0."id"
) AS matches;

-- 14. query Lead$labels
-- from together.ddl:29, together.ddl:30
SELECT "id"::BIGINT AS "id", "location"::STRUCT(x DOUBLE, y DOUBLE, shape BLOB) AS "location", "$label"::BOOLEAN AS "$label", "$source"::BIGINT AS "$source", "$line"::BIGINT AS "$line" FROM (
SELECT t0."id" AS "id", t0."location" AS "location", t0."label" AS "$label", (-1)::BIGINT AS "$source", t0."$row" AS "$line" FROM "Lead$input" AS t0
UNION ALL
SELECT t0."i" AS "id", t0."p" AS "location", t0."lead" AS "$label", 0::BIGINT AS "$source", 0::BIGINT AS "$line" FROM "Located" AS t0
) AS matches;

-- 15. query Lead$atoms
-- from together.ddl:29, bias
SELECT DISTINCT "id"::BIGINT AS "id", "location"::STRUCT(x DOUBLE, y DOUBLE, shape BLOB) AS "location" FROM (
SELECT t0."id" AS "id", t0."location" AS "location" FROM "Lead$labels" AS t0
UNION ALL
SELECT t0."i" AS "id", t0."p" AS "location" FROM "Located" AS t0 WHERE (t0."i" IS NOT NULL) AND (t0."p" IS NOT NULL)
) AS matches WHERE matches."id" IS NOT NULL;

-- 16. query Lead$rows
-- from no rule
SELECT "id", "location", row_number() OVER (ORDER BY "$cell", "id", "location") - 1 AS "$row" FROM (SELECT *, "$x" | ("$y" << 1) AS "$cell" FROM (SELECT * REPLACE (("$x" | ("$x" << 1)) & 1431655765 AS "$x", ("$y" | ("$y" << 1)) & 1431655765 AS "$y") FROM (SELECT * REPLACE (("$x" | ("$x" << 2)) & 858993459 AS "$x", ("$y" | ("$y" << 2)) & 858993459 AS "$y") FROM (SELECT * REPLACE (("$x" | ("$x" << 4)) & 252645135 AS "$x", ("$y" | ("$y" << 4)) & 252645135 AS "$y") FROM (SELECT * REPLACE (("$x" | ("$x" << 8)) & 16711935 AS "$x", ("$y" | ("$y" << 8)) & 16711935 AS "$y") FROM (SELECT *, coalesce(TRY_CAST(("location".x - "$x0") / "$side" * 65535 AS BIGINT), 0) AS "$x", coalesce(TRY_CAST(("location".y - "$y0") / "$side" * 65535 AS BIGINT), 0) AS "$y" FROM "Lead$atoms" CROSS JOIN (SELECT min("location".x) AS "$x0", min("location".y) AS "$y0", greatest(max("location".x) - min("location".x), max("location".y) - min("location".y), 1e-300) AS "$side" FROM "Lead$atoms") AS extent)))))) AS placed;

-- 17. solve Lead
-- evidence on Lead
SELECT "$row" AS row, "$label" AS label, "$source" AS source, "$line" AS line FROM "Lead$labels" AS l JOIN "Lead$rows" AS r ON r."id" IS NOT DISTINCT FROM l."id" AND r."location" IS NOT DISTINCT FROM l."location" WHERE "$label" IS NOT NULL ORDER BY ALL;
-- factors bias, weight learned: Lead
SELECT t1."$row" AS "a0" FROM "Located" AS t0 CROSS JOIN "Lead$rows" AS t1 WHERE t1."id" = t0."i" AND t1."location" = t0."p";

-- 18. query ToInspect
-- from together.ddl:33
SELECT DISTINCT "id"::BIGINT AS "id", "city"::VARCHAR AS "city", "risk"::DOUBLE AS "risk" FROM (
SELECT t0."id" AS "id", t2."city" AS "city", t0."$probability" AS "risk" FROM "Lead" AS t0 CROSS JOIN "Home" AS t1 CROSS JOIN "repaired Address" AS t2 WHERE (t0."$probability" > 0.5e0) AND (t1."lead" IS NULL) AND t1."id" = t0."id" AND t2."id" = t0."id"
) AS matches;

