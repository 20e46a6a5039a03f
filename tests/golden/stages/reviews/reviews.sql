-- 1. load Favourable$input

-- 2. load Review

-- 3. query Favourable$labels
-- from reviews.ddl:14
SELECT "review"::BIGINT AS "review", "$label"::BOOLEAN AS "$label", "$source"::BIGINT AS "$source", "$line"::BIGINT AS "$line" FROM (
SELECT t0."review" AS "review", t0."label" AS "$label", (-1)::BIGINT AS "$source", t0."$row" AS "$line" FROM "Favourable$input" AS t0
) AS matches;

-- 4. query Sentence$call0$arguments
-- from reviews.ddl:9
SELECT "id"::BIGINT AS "id", "body"::VARCHAR AS "body" FROM (
SELECT t0."id" AS "id", t0."body" AS "body" FROM "Review" AS t0
) AS matches;

-- 5. call sentences on Sentence$call0$arguments into Sentence$call0

-- 6. query Sentence
-- from reviews.ddl:9
SELECT DISTINCT "id"::BIGINT AS "id", "position"::BIGINT AS "position", "sentence"::VARCHAR AS "sentence" FROM (
SELECT t0."id" AS "id", t0."position" AS "position", t0."sentence" AS "sentence" FROM "Sentence$call0" AS t0
) AS matches;

-- 7. query Favourable$atoms
-- from reviews.ddl:14, wording
SELECT DISTINCT "review"::BIGINT AS "review" FROM (
SELECT t0."review" AS "review" FROM "Favourable$labels" AS t0
UNION ALL
SELECT t0."id" AS "review" FROM "Sentence" AS t0 WHERE (t0."id" IS NOT NULL)
) AS matches WHERE matches."review" IS NOT NULL;

-- 8. query Favourable$rows
-- from no rule
SELECT "review", row_number() OVER (ORDER BY "review") - 1 AS "$row" FROM "Favourable$atoms";

-- 9. solve Favourable
-- evidence on Favourable
SELECT "$row" AS row, "$label" AS label, "$source" AS source, "$line" AS line FROM "Favourable$labels" AS l JOIN "Favourable$rows" AS r ON r."review" IS NOT DISTINCT FROM l."review" WHERE "$label" IS NOT NULL ORDER BY ALL;
-- factors wording, weight 1.5: Favourable
SELECT t1."$row" AS "a0", "user$746f6e65"(t0."sentence") AS "feature" FROM "Sentence" AS t0 CROSS JOIN "Favourable$rows" AS t1 WHERE t1."review" = t0."id";

