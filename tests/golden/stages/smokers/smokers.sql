-- 1. query Friend
-- from smokers.ddl:3
SELECT DISTINCT "a"::VARCHAR AS "a", "b"::VARCHAR AS "b" FROM (
SELECT * FROM (VALUES ('ann', 'bob'), ('bob', 'cy'), ('cy', 'dee'), ('dee', 'eve')) AS facts("a", "b")
) AS matches;

-- 2. load Cancer$input

-- 3. load Smokes$input

-- 4. query Person
-- from smokers.ddl:7
SELECT DISTINCT "p"::VARCHAR AS "p" FROM (
SELECT t0."a" AS "p" FROM "Friend" AS t0
UNION ALL
SELECT t0."b" AS "p" FROM "Friend" AS t0
) AS matches;

-- 5. query Cancer$labels
-- from smokers.ddl:11
SELECT "person"::VARCHAR AS "person", "$label"::BOOLEAN AS "$label", "$source"::BIGINT AS "$source", "$line"::BIGINT AS "$line" FROM (
SELECT t0."person" AS "person", t0."label" AS "$label", (-1)::BIGINT AS "$source", t0."$row" AS "$line" FROM "Cancer$input" AS t0
) AS matches;

-- 6. query Smokes$labels
-- from smokers.ddl:10, smokers.ddl:14
SELECT "person"::VARCHAR AS "person", "$label"::BOOLEAN AS "$label", "$source"::BIGINT AS "$source", "$line"::BIGINT AS "$line" FROM (
SELECT t0."person" AS "person", t0."label" AS "$label", (-1)::BIGINT AS "$source", t0."$row" AS "$line" FROM "Smokes$input" AS t0
UNION ALL
SELECT * FROM (VALUES ('ann', TRUE, 0::BIGINT, 0::BIGINT), ('eve', FALSE, 1::BIGINT, 0::BIGINT)) AS facts("person", "$label", "$source", "$line")
) AS matches;

-- 7. query Cancer$atoms
-- from smokers.ddl:11, risk
SELECT DISTINCT "person"::VARCHAR AS "person" FROM (
SELECT t0."person" AS "person" FROM "Cancer$labels" AS t0
UNION ALL
SELECT t0."p" AS "person" FROM "Person" AS t0 WHERE (t0."p" IS NOT NULL)
) AS matches WHERE matches."person" IS NOT NULL;

-- 8. query Smokes$atoms
-- from smokers.ddl:10, risk, spread
SELECT DISTINCT "person"::VARCHAR AS "person" FROM (
SELECT t0."person" AS "person" FROM "Smokes$labels" AS t0
UNION ALL
SELECT t0."p" AS "person" FROM "Person" AS t0 WHERE (t0."p" IS NOT NULL)
UNION ALL
SELECT t0."a" AS "person" FROM "Friend" AS t0 WHERE (t0."a" IS NOT NULL)
UNION ALL
SELECT t0."b" AS "person" FROM "Friend" AS t0 WHERE (t0."b" IS NOT NULL)
) AS matches WHERE matches."person" IS NOT NULL;

-- 9. query Cancer$rows
-- from no rule
SELECT "person", row_number() OVER (ORDER BY "person") - 1 AS "$row" FROM "Cancer$atoms";

-- 10. query Smokes$rows
-- from no rule
SELECT "person", row_number() OVER (ORDER BY "person") - 1 AS "$row" FROM "Smokes$atoms";

-- 11. solve Cancer, Smokes
-- evidence on Cancer
SELECT "$row" AS row, "$label" AS label, "$source" AS source, "$line" AS line FROM "Cancer$labels" AS l JOIN "Cancer$rows" AS r ON r."person" IS NOT DISTINCT FROM l."person" WHERE "$label" IS NOT NULL ORDER BY ALL;
-- evidence on Smokes
SELECT "$row" AS row, "$label" AS label, "$source" AS source, "$line" AS line FROM "Smokes$labels" AS l JOIN "Smokes$rows" AS r ON r."person" IS NOT DISTINCT FROM l."person" WHERE "$label" IS NOT NULL ORDER BY ALL;
-- factors rare, weight -1.0: Cancer
SELECT t1."$row" AS "a0" FROM "Person" AS t0 CROSS JOIN "Cancer$rows" AS t1 WHERE t1."person" = t0."p";
-- factors risk, weight 2.0: (!Smokes v Cancer)
SELECT t1."$row" AS "a0", t2."$row" AS "a1" FROM "Person" AS t0 CROSS JOIN "Smokes$rows" AS t1 CROSS JOIN "Cancer$rows" AS t2 WHERE t1."person" = t0."p" AND t2."person" = t0."p";
-- factors spread, weight 1.2: (Smokes = Smokes)
SELECT t1."$row" AS "a0", t2."$row" AS "a1" FROM "Friend" AS t0 CROSS JOIN "Smokes$rows" AS t1 CROSS JOIN "Smokes$rows" AS t2 WHERE t1."person" = t0."a" AND t2."person" = t0."b";

