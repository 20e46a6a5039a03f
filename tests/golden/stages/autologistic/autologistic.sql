-- 1. load Cell

-- 2. load Blight$input

-- 3. query Step
-- from autologistic.ddl:8
SELECT DISTINCT "across"::BIGINT AS "across", "up"::BIGINT AS "up" FROM (
SELECT * FROM (VALUES (1::BIGINT, 0::BIGINT), (0::BIGINT, 1::BIGINT)) AS facts("across", "up")
) AS matches;

-- 4. query Blight$labels
-- from autologistic.ddl:12, autologistic.ddl:13
SELECT "x"::BIGINT AS "x", "y"::BIGINT AS "y", "$label"::BOOLEAN AS "$label", "$source"::BIGINT AS "$source", "$line"::BIGINT AS "$line" FROM (
SELECT t0."x" AS "x", t0."y" AS "y", t0."label" AS "$label", (-1)::BIGINT AS "$source", t0."$row" AS "$line" FROM "Blight$input" AS t0
UNION ALL
SELECT t0."x" AS "x", t0."y" AS "y", t0."blight" AS "$label", 0::BIGINT AS "$source", 0::BIGINT AS "$line" FROM "Cell" AS t0
) AS matches;

-- 5. query Neighbours
-- from autologistic.ddl:9
SELECT DISTINCT "x"::BIGINT AS "x", "y"::BIGINT AS "y", "x2"::BIGINT AS "x2", "y2"::BIGINT AS "y2" FROM (
SELECT t0."x" AS "x", t0."y" AS "y", t2."x" AS "x2", t2."y" AS "y2" FROM "Cell" AS t0 CROSS JOIN "Step" AS t1 CROSS JOIN "Cell" AS t2 WHERE (t2."x" = (t0."x" + t1."across")) AND (t2."y" = (t0."y" + t1."up"))
) AS matches;

-- 6. query Blight$atoms
-- from autologistic.ddl:12, neighbours, intercept
SELECT DISTINCT "x"::BIGINT AS "x", "y"::BIGINT AS "y" FROM (
SELECT t0."x" AS "x", t0."y" AS "y" FROM "Blight$labels" AS t0
UNION ALL
SELECT t0."x" AS "x", t0."y" AS "y" FROM "Neighbours" AS t0 WHERE (t0."x" IS NOT NULL) AND (t0."y" IS NOT NULL)
UNION ALL
SELECT t0."x2" AS "x", t0."y2" AS "y" FROM "Neighbours" AS t0 WHERE (t0."x2" IS NOT NULL) AND (t0."y2" IS NOT NULL)
UNION ALL
SELECT t0."x" AS "x", t0."y" AS "y" FROM "Cell" AS t0 WHERE (t0."x" IS NOT NULL) AND (t0."y" IS NOT NULL)
) AS matches WHERE matches."x" IS NOT NULL AND matches."y" IS NOT NULL;

-- 7. query Blight$rows
-- from no rule
SELECT "x", "y", row_number() OVER (ORDER BY "x", "y") - 1 AS "$row" FROM "Blight$atoms";

-- 8. solve Blight
-- evidence on Blight
SELECT "$row" AS row, "$label" AS label, "$source" AS source, "$line" AS line FROM "Blight$labels" AS l JOIN "Blight$rows" AS r ON r."x" IS NOT DISTINCT FROM l."x" AND r."y" IS NOT DISTINCT FROM l."y" WHERE "$label" IS NOT NULL ORDER BY ALL;
-- factors neighbours, weight learned: (Blight = Blight)
SELECT t1."$row" AS "a0", t2."$row" AS "a1", 0.5e0 AS "feature" FROM "Neighbours" AS t0 CROSS JOIN "Blight$rows" AS t1 CROSS JOIN "Blight$rows" AS t2 WHERE t1."x" = t0."x" AND t1."y" = t0."y" AND t2."x" = t0."x2" AND t2."y" = t0."y2";
-- factors rain, weight learned: Blight
SELECT t1."$row" AS "a0", CAST(t0."rain" AS DOUBLE) AS "feature" FROM "Cell" AS t0 CROSS JOIN "Blight$rows" AS t1 WHERE t1."x" = t0."x" AND t1."y" = t0."y";
-- factors intercept, weight learned: Blight
SELECT t1."$row" AS "a0" FROM "Cell" AS t0 CROSS JOIN "Blight$rows" AS t1 WHERE t1."x" = t0."x" AND t1."y" = t0."y";

