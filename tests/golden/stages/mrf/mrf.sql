-- 1. load Cell

-- 2. query Class
-- from mrf.ddl:13
SELECT DISTINCT "class"::VARCHAR AS "class" FROM (
SELECT * FROM (VALUES ('grass'), ('marsh'), ('wood')) AS facts("class")
) AS matches;

-- 3. load Cover$input

-- 4. query Step
-- from mrf.ddl:8
SELECT DISTINCT "across"::BIGINT AS "across", "up"::BIGINT AS "up" FROM (
SELECT * FROM (VALUES (1::BIGINT, 0::BIGINT), (0::BIGINT, 1::BIGINT)) AS facts("across", "up")
) AS matches;

-- 5. query Cover$labels
-- from mrf.ddl:14, mrf.ddl:16
SELECT "x"::BIGINT AS "x", "y"::BIGINT AS "y", "class"::VARCHAR AS "class", "$label"::BOOLEAN AS "$label", "$source"::BIGINT AS "$source", "$line"::BIGINT AS "$line" FROM (
SELECT t0."x" AS "x", t0."y" AS "y", t0."class" AS "class", t0."label" AS "$label", (-1)::BIGINT AS "$source", t0."$row" AS "$line" FROM "Cover$input" AS t0
UNION ALL
SELECT t0."x" AS "x", t0."y" AS "y", t0."cover" AS "class", TRUE AS "$label", 0::BIGINT AS "$source", 0::BIGINT AS "$line" FROM "Cell" AS t0 WHERE (t0."cover" IS NOT NULL)
) AS matches;

-- 6. query Neighbours
-- from mrf.ddl:9
SELECT DISTINCT "x"::BIGINT AS "x", "y"::BIGINT AS "y", "x2"::BIGINT AS "x2", "y2"::BIGINT AS "y2" FROM (
SELECT t0."x" AS "x", t0."y" AS "y", t2."x" AS "x2", t2."y" AS "y2" FROM "Cell" AS t0 CROSS JOIN "Step" AS t1 CROSS JOIN "Cell" AS t2 WHERE (t2."x" = (t0."x" + t1."across")) AND (t2."y" = (t0."y" + t1."up"))
) AS matches;

-- 7. query Cover$atoms
-- from mrf.ddl:14, mrf.ddl:15
SELECT DISTINCT "x"::BIGINT AS "x", "y"::BIGINT AS "y", "class"::VARCHAR AS "class" FROM (
SELECT t0."x" AS "x", t0."y" AS "y", t0."class" AS "class" FROM "Cover$labels" AS t0
UNION ALL
SELECT t0."x" AS "x", t0."y" AS "y", t1."class" AS "class" FROM "Cell" AS t0 CROSS JOIN "Class" AS t1
) AS matches WHERE matches."x" IS NOT NULL AND matches."y" IS NOT NULL AND matches."class" IS NOT NULL;

-- 8. query Cover$rows
-- from no rule
SELECT "x", "y", "class", row_number() OVER (ORDER BY "x", "y", "class") - 1 AS "$row" FROM "Cover$atoms";

-- 9. query Cover$rows$110
-- from mrf.ddl:19
SELECT DISTINCT "x"::BIGINT AS "x", "y"::BIGINT AS "y" FROM (
SELECT t0."x" AS "x", t0."y" AS "y" FROM "Cover$rows" AS t0
) AS matches;

-- 10. solve Cover
-- evidence on Cover
SELECT "$row" AS row, "$label" AS label, "$source" AS source, "$line" AS line FROM "Cover$labels" AS l JOIN "Cover$rows" AS r ON r."x" IS NOT DISTINCT FROM l."x" AND r."y" IS NOT DISTINCT FROM l."y" AND r."class" IS NOT DISTINCT FROM l."class" WHERE "$label" IS NOT NULL ORDER BY ALL;
-- factors prevalence, weight learned: Cover
SELECT coalesce(t3."$row", (-1)::BIGINT) AS "a0", t1."class" AS "k0" FROM "Cell" AS t0 CROSS JOIN "Class" AS t1 CROSS JOIN "Cover$rows$110" AS t2 LEFT JOIN "Cover$rows" AS t3 ON t3."x" = t0."x" AND t3."y" = t0."y" AND t3."class" = t1."class" WHERE (t1."class" != 'grass') AND t2."x" = t0."x" AND t2."y" = t0."y";
-- factors border, weight learned: (Cover ^ Cover)
SELECT coalesce(t5."$row", (-1)::BIGINT) AS "a0", coalesce(t6."$row", (-1)::BIGINT) AS "a1", t1."class" AS "k0", t2."class" AS "k1" FROM "Neighbours" AS t0 CROSS JOIN "Class" AS t1 CROSS JOIN "Class" AS t2 CROSS JOIN "Cover$rows$110" AS t3 CROSS JOIN "Cover$rows$110" AS t4 LEFT JOIN "Cover$rows" AS t5 ON t5."x" = t0."x" AND t5."y" = t0."y" AND t5."class" = t1."class" LEFT JOIN "Cover$rows" AS t6 ON t6."x" = t0."x2" AND t6."y" = t0."y2" AND t6."class" = t2."class" WHERE (t1."class" < t2."class") AND t3."x" = t0."x" AND t3."y" = t0."y" AND t4."x" = t0."x2" AND t4."y" = t0."y2"
UNION ALL
SELECT coalesce(t5."$row", (-1)::BIGINT) AS "a0", coalesce(t6."$row", (-1)::BIGINT) AS "a1", t1."class" AS "k0", t2."class" AS "k1" FROM "Neighbours" AS t0 CROSS JOIN "Class" AS t1 CROSS JOIN "Class" AS t2 CROSS JOIN "Cover$rows$110" AS t3 CROSS JOIN "Cover$rows$110" AS t4 LEFT JOIN "Cover$rows" AS t5 ON t5."x" = t0."x2" AND t5."y" = t0."y2" AND t5."class" = t1."class" LEFT JOIN "Cover$rows" AS t6 ON t6."x" = t0."x" AND t6."y" = t0."y" AND t6."class" = t2."class" WHERE (t1."class" < t2."class") AND t3."x" = t0."x2" AND t3."y" = t0."y2" AND t4."x" = t0."x" AND t4."y" = t0."y";

-- 11. query Map
-- from mrf.ddl:28
SELECT DISTINCT "x"::BIGINT AS "x", "y"::BIGINT AS "y", "class"::VARCHAR AS "class" FROM (
SELECT t0."x" AS "x", t0."y" AS "y", t0."class" AS "class" FROM "Cover" AS t0 WHERE t0."$true" = TRUE
) AS matches;

