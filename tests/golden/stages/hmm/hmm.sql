-- 1. load Cell

-- 2. load Hidden$input

-- 3. query MoistureLevel
-- from hmm.ddl:19
SELECT DISTINCT "value"::VARCHAR AS "value" FROM (
SELECT * FROM (VALUES ('below 28.8'), ('28.8 to 33.1'), ('33.1 to 37.2'), ('from 37.2')) AS facts("value")
) AS matches;

-- 4. load Moisture$input

-- 5. query Step
-- from hmm.ddl:8
SELECT DISTINCT "across"::BIGINT AS "across", "up"::BIGINT AS "up" FROM (
SELECT * FROM (VALUES (1::BIGINT, 0::BIGINT), (0::BIGINT, 1::BIGINT)) AS facts("across", "up")
) AS matches;

-- 6. query Hidden$labels
-- from hmm.ddl:13
SELECT "x"::BIGINT AS "x", "y"::BIGINT AS "y", "class"::BIGINT AS "class", "$label"::BOOLEAN AS "$label", "$source"::BIGINT AS "$source", "$line"::BIGINT AS "$line" FROM (
SELECT t0."x" AS "x", t0."y" AS "y", t0."class" AS "class", t0."label" AS "$label", (-1)::BIGINT AS "$source", t0."$row" AS "$line" FROM "Hidden$input" AS t0
) AS matches;

-- 7. query Moisture$labels
-- from hmm.ddl:20, hmm.ddl:22
SELECT "x"::BIGINT AS "x", "y"::BIGINT AS "y", "class"::VARCHAR AS "class", "$label"::BOOLEAN AS "$label", "$source"::BIGINT AS "$source", "$line"::BIGINT AS "$line" FROM (
SELECT t0."x" AS "x", t0."y" AS "y", t0."class" AS "class", t0."label" AS "$label", (-1)::BIGINT AS "$source", t0."$row" AS "$line" FROM "Moisture$input" AS t0
UNION ALL
SELECT t0."x" AS "x", t0."y" AS "y", (CASE WHEN (t0."moisture" < 28.8e0) THEN 'below 28.8' WHEN (t0."moisture" < 33.1e0) THEN '28.8 to 33.1' WHEN (t0."moisture" < 37.2e0) THEN '33.1 to 37.2' ELSE 'from 37.2' END) AS "class", TRUE AS "$label", 0::BIGINT AS "$source", 0::BIGINT AS "$line" FROM "Cell" AS t0 WHERE (t0."moisture" IS NOT NULL)
) AS matches;

-- 8. query Neighbours
-- from hmm.ddl:9
SELECT DISTINCT "x"::BIGINT AS "x", "y"::BIGINT AS "y", "x2"::BIGINT AS "x2", "y2"::BIGINT AS "y2" FROM (
SELECT t0."x" AS "x", t0."y" AS "y", t2."x" AS "x2", t2."y" AS "y2" FROM "Cell" AS t0 CROSS JOIN "Step" AS t1 CROSS JOIN "Cell" AS t2 WHERE (t2."x" = (t0."x" + t1."across")) AND (t2."y" = (t0."y" + t1."up"))
) AS matches;

-- 9. query Hidden$atoms
-- from hmm.ddl:13, hmm.ddl:14
SELECT DISTINCT "x"::BIGINT AS "x", "y"::BIGINT AS "y", "class"::BIGINT AS "class" FROM (
SELECT t0."x" AS "x", t0."y" AS "y", t0."class" AS "class" FROM "Hidden$labels" AS t0
UNION ALL
SELECT t0."x" AS "x", t0."y" AS "y", t1.element AS "class" FROM "Cell" AS t0 CROSS JOIN unnest(range(1::BIGINT, (2::BIGINT + 1::BIGINT))) AS t1(element)
) AS matches WHERE matches."x" IS NOT NULL AND matches."y" IS NOT NULL AND matches."class" IS NOT NULL;

-- 10. query Moisture$atoms
-- from hmm.ddl:20, hmm.ddl:21
SELECT DISTINCT "x"::BIGINT AS "x", "y"::BIGINT AS "y", "class"::VARCHAR AS "class" FROM (
SELECT t0."x" AS "x", t0."y" AS "y", t0."class" AS "class" FROM "Moisture$labels" AS t0
UNION ALL
SELECT t0."x" AS "x", t0."y" AS "y", t1."value" AS "class" FROM "Cell" AS t0 CROSS JOIN "MoistureLevel" AS t1
) AS matches WHERE matches."x" IS NOT NULL AND matches."y" IS NOT NULL AND matches."class" IS NOT NULL;

-- 11. query Hidden$rows
-- from no rule
SELECT "x", "y", "class", row_number() OVER (ORDER BY "x", "y", "class") - 1 AS "$row" FROM "Hidden$atoms";

-- 12. query Moisture$rows
-- from no rule
SELECT "x", "y", "class", row_number() OVER (ORDER BY "x", "y", "class") - 1 AS "$row" FROM "Moisture$atoms";

-- 13. query Hidden$rows$110
-- from hmm.ddl:15
SELECT DISTINCT "x"::BIGINT AS "x", "y"::BIGINT AS "y" FROM (
SELECT t0."x" AS "x", t0."y" AS "y" FROM "Hidden$rows" AS t0
) AS matches;

-- 14. solve Hidden, Moisture
-- evidence on Hidden
SELECT "$row" AS row, "$label" AS label, "$source" AS source, "$line" AS line FROM "Hidden$labels" AS l JOIN "Hidden$rows" AS r ON r."x" IS NOT DISTINCT FROM l."x" AND r."y" IS NOT DISTINCT FROM l."y" AND r."class" IS NOT DISTINCT FROM l."class" WHERE "$label" IS NOT NULL ORDER BY ALL;
-- evidence on Moisture
SELECT "$row" AS row, "$label" AS label, "$source" AS source, "$line" AS line FROM "Moisture$labels" AS l JOIN "Moisture$rows" AS r ON r."x" IS NOT DISTINCT FROM l."x" AND r."y" IS NOT DISTINCT FROM l."y" AND r."class" IS NOT DISTINCT FROM l."class" WHERE "$label" IS NOT NULL ORDER BY ALL;
-- factors neighbours, weight learned: (Hidden ^ Hidden)
SELECT t1."$row" AS "a0", coalesce(t3."$row", (-1)::BIGINT) AS "a1" FROM "Neighbours" AS t0 CROSS JOIN "Hidden$rows" AS t1 CROSS JOIN "Hidden$rows$110" AS t2 LEFT JOIN "Hidden$rows" AS t3 ON t3."x" = t0."x2" AND t3."y" = t0."y2" AND t3."class" = t1."class" WHERE t1."x" = t0."x" AND t1."y" = t0."y" AND t2."x" = t0."x2" AND t2."y" = t0."y2";
-- factors moisture, weight learned: (Hidden ^ Moisture)
SELECT t0."$row" AS "a0", t1."$row" AS "a1", t0."class" AS "k0", t1."class" AS "k1" FROM "Hidden$rows" AS t0 CROSS JOIN "Moisture$rows" AS t1 WHERE t1."x" = t0."x" AND t1."y" = t0."y";

-- 15. query Map
-- from hmm.ddl:31
SELECT DISTINCT "x"::BIGINT AS "x", "y"::BIGINT AS "y", "class"::BIGINT AS "class" FROM (
SELECT t0."x" AS "x", t0."y" AS "y", t0."class" AS "class" FROM "Hidden" AS t0 WHERE t0."$true" = TRUE
) AS matches;

