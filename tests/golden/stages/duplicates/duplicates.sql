-- 1. load Person

-- 2. load Same$input

-- 3. find doubtful cells in Person by no rule

-- 4. query Same$labels
-- from duplicates.ddl:5, duplicates.ddl:12
SELECT "a"::BIGINT AS "a", "b"::BIGINT AS "b", "$label"::BOOLEAN AS "$label", "$source"::BIGINT AS "$source", "$line"::BIGINT AS "$line" FROM (
SELECT t0."a" AS "a", t0."b" AS "b", t0."label" AS "$label", (-1)::BIGINT AS "$source", t0."$row" AS "$line" FROM "Same$input" AS t0
UNION ALL
SELECT * FROM (VALUES (7::BIGINT, 8::BIGINT, FALSE, 0::BIGINT, 0::BIGINT)) AS facts("a", "b", "$label", "$source", "$line")
) AS matches;

-- 5. solve repaired Person

-- 6. match repaired Person with repaired Person by by_email, by_home, by_birth into Same$matches0

-- 7. fixpoint Same$atoms
-- first, Same$atoms from duplicates.ddl:5, by_birth
SELECT DISTINCT "a"::BIGINT AS "a", "b"::BIGINT AS "b" FROM (
SELECT t0."a" AS "a", t0."b" AS "b" FROM "Same$labels" AS t0
UNION ALL
SELECT t0."id" AS "a", t0."id" AS "b" FROM "Person" AS t0
UNION ALL
SELECT t0."a" AS "a", t0."b" AS "b" FROM "Same$matches0" AS t0 WHERE (t0."a" IS NOT NULL) AND (t0."b" IS NOT NULL)
) AS matches WHERE matches."a" IS NOT NULL AND matches."b" IS NOT NULL;
-- each round, Same$atoms from no rule
SELECT * FROM (SELECT NULL::BIGINT AS "a", NULL::BIGINT AS "b" WHERE FALSE) AS found
WHERE NOT EXISTS (SELECT 1 FROM "Same$atoms" AS old WHERE old."a" IS NOT DISTINCT FROM found."a" AND old."b" IS NOT DISTINCT FROM found."b");

-- 8. query Same$rows
-- from no rule
SELECT "a", "b", row_number() OVER (ORDER BY "a", "b") - 1 AS "$row" FROM "Same$atoms";

-- 9. solve Same
-- evidence on Same
SELECT "$row" AS row, "$label" AS label, "$source" AS source, "$line" AS line FROM "Same$labels" AS l JOIN "Same$rows" AS r ON r."a" IS NOT DISTINCT FROM l."a" AND r."b" IS NOT DISTINCT FROM l."b" WHERE "$label" IS NOT NULL ORDER BY ALL;
-- factors by_birth, weight 1.0: Same
SELECT t1."$row" AS "a0", t0."$score" AS "feature" FROM "Same$matches0" AS t0 CROSS JOIN "Same$rows" AS t1 WHERE t1."a" = t0."a" AND t1."b" = t0."b";

