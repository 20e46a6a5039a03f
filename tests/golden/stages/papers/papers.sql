-- 1. load Cites

-- 2. load Known

-- 3. load Paper

-- 4. load Wrote

-- 5. load Topic$input

-- 6. query Topic$labels
-- from papers.ddl:10, papers.ddl:12
SELECT "paper"::BIGINT AS "paper", "topic"::VARCHAR AS "topic", "$label"::BOOLEAN AS "$label", "$source"::BIGINT AS "$source", "$line"::BIGINT AS "$line" FROM (
SELECT t0."paper" AS "paper", t0."topic" AS "topic", t0."label" AS "$label", (-1)::BIGINT AS "$source", t0."$row" AS "$line" FROM "Topic$input" AS t0
UNION ALL
SELECT t0."paper" AS "paper", t0."topic" AS "topic", TRUE AS "$label", 0::BIGINT AS "$source", 0::BIGINT AS "$line" FROM "Known" AS t0
) AS matches;

-- 7. query Topic$atoms
-- from papers.ddl:10, papers.ddl:11
SELECT DISTINCT "paper"::BIGINT AS "paper", "topic"::VARCHAR AS "topic" FROM (
SELECT t0."paper" AS "paper", t0."topic" AS "topic" FROM "Topic$labels" AS t0
UNION ALL
SELECT t0."id" AS "paper", t1."topic" AS "topic" FROM "Paper" AS t0 CROSS JOIN "Known" AS t1
) AS matches WHERE matches."paper" IS NOT NULL AND matches."topic" IS NOT NULL;

-- 8. query Topic$rows
-- from no rule
SELECT "paper", "topic", row_number() OVER (ORDER BY "paper", "topic") - 1 AS "$row" FROM "Topic$atoms";

-- 9. query Topic$rows$10
-- from papers.ddl:14
SELECT DISTINCT "paper"::BIGINT AS "paper" FROM (
SELECT t0."paper" AS "paper" FROM "Topic$rows" AS t0
) AS matches;

-- 10. solve Topic
-- evidence on Topic
SELECT "$row" AS row, "$label" AS label, "$source" AS source, "$line" AS line FROM "Topic$labels" AS l JOIN "Topic$rows" AS r ON r."paper" IS NOT DISTINCT FROM l."paper" AND r."topic" IS NOT DISTINCT FROM l."topic" WHERE "$label" IS NOT NULL ORDER BY ALL;
-- factors same_author, weight 0.5: (!Topic v Topic)
SELECT t2."$row" AS "a0", coalesce(t4."$row", (-1)::BIGINT) AS "a1" FROM "Wrote" AS t0 CROSS JOIN "Wrote" AS t1 CROSS JOIN "Topic$rows" AS t2 CROSS JOIN "Topic$rows$10" AS t3 LEFT JOIN "Topic$rows" AS t4 ON t4."paper" = t1."paper" AND t4."topic" = t2."topic" WHERE (t0."paper" != t1."paper") AND t1."author" = t0."author" AND t2."paper" = t0."paper" AND t3."paper" = t1."paper";
-- factors citation, weight 1.0: (!Topic v Topic)
SELECT t1."$row" AS "a0", coalesce(t3."$row", (-1)::BIGINT) AS "a1" FROM "Cites" AS t0 CROSS JOIN "Topic$rows" AS t1 CROSS JOIN "Topic$rows$10" AS t2 LEFT JOIN "Topic$rows" AS t3 ON t3."paper" = t0."cited" AND t3."topic" = t1."topic" WHERE t1."paper" = t0."citing" AND t2."paper" = t0."cited"
UNION ALL
SELECT t1."$row" AS "a0", coalesce(t3."$row", (-1)::BIGINT) AS "a1" FROM "Cites" AS t0 CROSS JOIN "Topic$rows" AS t1 CROSS JOIN "Topic$rows$10" AS t2 LEFT JOIN "Topic$rows" AS t3 ON t3."paper" = t0."citing" AND t3."topic" = t1."topic" WHERE t1."paper" = t0."cited" AND t2."paper" = t0."citing";

-- 11. query Guess
-- from papers.ddl:18
SELECT DISTINCT "title"::VARCHAR AS "title", "topic"::VARCHAR AS "topic" FROM (
SELECT t1."title" AS "title", t0."topic" AS "topic" FROM "Topic" AS t0 CROSS JOIN "Paper" AS t1 WHERE (NOT EXISTS (SELECT 1 FROM "Known" AS t2 WHERE t2."paper" = t0."paper")) AND t0."$true" = TRUE AND t1."id" = t0."paper"
) AS matches;

