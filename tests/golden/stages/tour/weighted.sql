-- 1. query Cites
-- from weighted.ddl:4
SELECT DISTINCT "column_1"::BIGINT AS "column_1", "column_2"::BIGINT AS "column_2", "column_3"::DOUBLE AS "column_3" FROM (
SELECT * FROM (VALUES (1::BIGINT, 2::BIGINT, 0.5e0)) AS facts("column_1", "column_2", "column_3")
) AS matches;

-- 2. load Good$input

-- 3. query Option
-- from weighted.ddl:3
SELECT DISTINCT "column_1"::BIGINT AS "column_1", "column_2"::VARCHAR AS "column_2" FROM (
SELECT * FROM (VALUES (1::BIGINT, 'ai'), (1::BIGINT, 'db'), (2::BIGINT, 'ai'), (2::BIGINT, 'os')) AS facts("column_1", "column_2")
) AS matches;

-- 4. load Read$input

-- 5. load Topic$input

-- 6. query Good$labels
-- from weighted.ddl:2, weighted.ddl:7
SELECT "paper"::BIGINT AS "paper", "$label"::BOOLEAN AS "$label", "$source"::BIGINT AS "$source", "$line"::BIGINT AS "$line" FROM (
SELECT t0."paper" AS "paper", t0."label" AS "$label", (-1)::BIGINT AS "$source", t0."$row" AS "$line" FROM "Good$input" AS t0
UNION ALL
SELECT * FROM (VALUES (1::BIGINT, TRUE, 0::BIGINT, 0::BIGINT)) AS facts("paper", "$label", "$source", "$line")
) AS matches;

-- 7. query Read$labels
-- from weighted.ddl:12
SELECT "paper"::BIGINT AS "paper", "$label"::BOOLEAN AS "$label", "$source"::BIGINT AS "$source", "$line"::BIGINT AS "$line" FROM (
SELECT t0."paper" AS "paper", t0."label" AS "$label", (-1)::BIGINT AS "$source", t0."$row" AS "$line" FROM "Read$input" AS t0
) AS matches;

-- 8. query Topic$labels
-- from weighted.ddl:1
SELECT "paper"::BIGINT AS "paper", "topic"::VARCHAR AS "topic", "$label"::BOOLEAN AS "$label", "$source"::BIGINT AS "$source", "$line"::BIGINT AS "$line" FROM (
SELECT t0."paper" AS "paper", t0."topic" AS "topic", t0."label" AS "$label", (-1)::BIGINT AS "$source", t0."$row" AS "$line" FROM "Topic$input" AS t0
) AS matches;

-- 9. query Good$atoms
-- from weighted.ddl:2, weighted.ddl:9
SELECT DISTINCT "paper"::BIGINT AS "paper" FROM (
SELECT t0."paper" AS "paper" FROM "Good$labels" AS t0
UNION ALL
SELECT t0."column_1" AS "paper" FROM "Cites" AS t0 WHERE (t0."column_1" IS NOT NULL)
UNION ALL
SELECT t0."column_2" AS "paper" FROM "Cites" AS t0 WHERE (t0."column_2" IS NOT NULL)
) AS matches WHERE matches."paper" IS NOT NULL;

-- 10. query Topic$atoms
-- from weighted.ddl:1, weighted.ddl:6
SELECT DISTINCT "paper"::BIGINT AS "paper", "topic"::VARCHAR AS "topic" FROM (
SELECT t0."paper" AS "paper", t0."topic" AS "topic" FROM "Topic$labels" AS t0
UNION ALL
SELECT t0."column_1" AS "paper", t0."column_2" AS "topic" FROM "Option" AS t0
) AS matches WHERE matches."paper" IS NOT NULL AND matches."topic" IS NOT NULL;

-- 11. query Good$rows
-- from no rule
SELECT "paper", row_number() OVER (ORDER BY "paper") - 1 AS "$row" FROM "Good$atoms";

-- 12. query Topic$rows
-- from no rule
SELECT "paper", "topic", row_number() OVER (ORDER BY "paper", "topic") - 1 AS "$row" FROM "Topic$atoms";

-- 13. solve Good
-- evidence on Good
SELECT "$row" AS row, "$label" AS label, "$source" AS source, "$line" AS line FROM "Good$labels" AS l JOIN "Good$rows" AS r ON r."paper" IS NOT DISTINCT FROM l."paper" WHERE "$label" IS NOT NULL ORDER BY ALL;
-- factors weighted.ddl:9, weight 0.5: (Good = Good)
SELECT "a0", "a1" FROM (SELECT DISTINCT * FROM (
SELECT t1."$row" AS "a0", t2."$row" AS "a1", t0."column_1" AS "x0", t0."column_2" AS "x1" FROM "Cites" AS t0 CROSS JOIN "Good$rows" AS t1 CROSS JOIN "Good$rows" AS t2 WHERE t1."paper" = t0."column_1" AND t2."paper" = t0."column_2"
) AS matches) AS once;

-- 14. query Topic$rows$10
-- from weighted.ddl:8
SELECT DISTINCT "paper"::BIGINT AS "paper" FROM (
SELECT t0."paper" AS "paper" FROM "Topic$rows" AS t0
) AS matches;

-- 15. solve Topic
-- evidence on Topic
SELECT "$row" AS row, "$label" AS label, "$source" AS source, "$line" AS line FROM "Topic$labels" AS l JOIN "Topic$rows" AS r ON r."paper" IS NOT DISTINCT FROM l."paper" AND r."topic" IS NOT DISTINCT FROM l."topic" WHERE "$label" IS NOT NULL ORDER BY ALL;
-- factors weighted.ddl:10, hard: (any Topic)
SELECT (SELECT list(DISTINCT t0."$row" ORDER BY t0."$row") FROM "Topic$rows" AS t0 WHERE t0."topic" = 'ai') AS "a0";
-- factors weighted.ddl:8, weight 1.0: (!Topic v Topic)
SELECT t1."$row" AS "a0", coalesce(t3."$row", (-1)::BIGINT) AS "a1", t0."column_3" AS "feature" FROM "Cites" AS t0 CROSS JOIN "Topic$rows" AS t1 CROSS JOIN "Topic$rows$10" AS t2 LEFT JOIN "Topic$rows" AS t3 ON t3."paper" = t0."column_2" AND t3."topic" = t1."topic" WHERE t1."paper" = t0."column_1" AND t2."paper" = t0."column_2";

-- 16. query Read$atoms
-- from weighted.ddl:12, weighted.ddl:13
SELECT DISTINCT "paper"::BIGINT AS "paper" FROM (
SELECT t0."paper" AS "paper" FROM "Read$labels" AS t0
UNION ALL
SELECT t0."paper" AS "paper" FROM "Topic" AS t0 WHERE (t0."paper" IS NOT NULL) AND t0."topic" = 'ai'
) AS matches WHERE matches."paper" IS NOT NULL;

-- 17. query Read$rows
-- from no rule
SELECT "paper", row_number() OVER (ORDER BY "paper") - 1 AS "$row" FROM "Read$atoms";

-- 18. solve Read
-- evidence on Read
SELECT "$row" AS row, "$label" AS label, "$source" AS source, "$line" AS line FROM "Read$labels" AS l JOIN "Read$rows" AS r ON r."paper" IS NOT DISTINCT FROM l."paper" WHERE "$label" IS NOT NULL ORDER BY ALL;
-- factors weighted.ddl:13, weight 2.0: Read
SELECT t1."$row" AS "a0", t0."$probability" AS "feature" FROM "Topic" AS t0 CROSS JOIN "Read$rows" AS t1 WHERE t0."topic" = 'ai' AND t1."paper" = t0."paper";

