-- 1. query Edge
-- from plain.ddl:3
SELECT DISTINCT "a"::BIGINT AS "a", "b"::BIGINT AS "b" FROM (
SELECT * FROM (VALUES (1::BIGINT, 2::BIGINT), (2::BIGINT, 3::BIGINT), (3::BIGINT, 4::BIGINT)) AS facts("a", "b")
) AS matches;

-- 2. query Name
-- from plain.ddl:4
SELECT DISTINCT "column_1"::BIGINT AS "column_1", "column_2"::VARCHAR AS "column_2" FROM (
SELECT * FROM (VALUES (1::BIGINT, 'start')) AS facts("column_1", "column_2")
) AS matches;

-- 3. query Leaf
-- from plain.ddl:8
SELECT DISTINCT "b"::BIGINT AS "b" FROM (
SELECT t0."b" AS "b" FROM "Edge" AS t0 WHERE (NOT EXISTS (SELECT 1 FROM "Edge" AS t1 WHERE t1."a" = t0."b"))
) AS matches;

-- 4. fixpoint Path
-- first, Path from plain.ddl:6
SELECT DISTINCT "a"::BIGINT AS "a", "b"::BIGINT AS "b", "column_3"::BIGINT AS "column_3" FROM (
SELECT t0."a" AS "a", t0."b" AS "b", 1::BIGINT AS "column_3" FROM "Edge" AS t0
) AS matches;
-- each round, Path from Longer
SELECT * FROM (SELECT DISTINCT "a"::BIGINT AS "a", "b"::BIGINT AS "b", "column_3"::BIGINT AS "column_3" FROM (
SELECT t0."a" AS "a", t1."b" AS "b", (t0."column_3" + 1::BIGINT) AS "column_3" FROM "Path$new" AS t0 CROSS JOIN "Edge" AS t1 WHERE t1."a" = t0."b"
) AS matches) AS found
WHERE NOT EXISTS (SELECT 1 FROM "Path" AS old WHERE old."a" IS NOT DISTINCT FROM found."a" AND old."b" IS NOT DISTINCT FROM found."b" AND old."column_3" IS NOT DISTINCT FROM found."column_3");

-- 5. query Title
-- from plain.ddl:10
SELECT DISTINCT "a"::BIGINT AS "a", "title"::VARCHAR AS "title" FROM (
SELECT t0."a" AS "a", coalesce(t1."column_2", ('node ' || CAST(t0."a" AS VARCHAR))) AS "title" FROM "Edge" AS t0 LEFT JOIN "Name" AS t1 ON t1."column_1" = t0."a"
) AS matches;

-- 6. query Fanout
-- from plain.ddl:9
SELECT DISTINCT "a"::BIGINT AS "a", "count"::BIGINT AS "count" FROM (
SELECT "$0" AS "a", count("$1") AS "count" FROM (
SELECT t0."a" AS "$0", t0."b" AS "$1" FROM "Path" AS t0
) AS matches GROUP BY ("$0")
) AS matches;

-- 7. query Near
-- from plain.ddl:11
SELECT DISTINCT "a"::BIGINT AS "a" FROM (
SELECT t0."a" AS "a" FROM "Edge" AS t0 WHERE (NOT EXISTS (SELECT 1 FROM "Path" AS t1 WHERE ((t1."column_3" <= 2::BIGINT) IS NOT TRUE) AND t1."a" = t0."a"))
UNION ALL
SELECT t0."b" AS "a" FROM "Leaf" AS t0
) AS matches;

