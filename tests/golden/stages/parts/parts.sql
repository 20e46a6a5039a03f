-- 1. load Uses

-- 2. load Price

-- 3. query Basic
-- from parts.ddl:9
SELECT DISTINCT "part"::VARCHAR AS "part" FROM (
SELECT t0."part" AS "part" FROM "Uses" AS t0 WHERE (NOT EXISTS (SELECT 1 FROM "Uses" AS t1 WHERE t1."whole" = t0."part"))
) AS matches;

-- 4. fixpoint Needs
-- first, Needs from parts.ddl:6
SELECT DISTINCT "whole"::VARCHAR AS "whole", "part"::VARCHAR AS "part", "quantity"::BIGINT AS "quantity", "route"::VARCHAR AS "route" FROM (
SELECT t0."whole" AS "whole", t0."part" AS "part", t0."quantity" AS "quantity", t0."whole" AS "route" FROM "Uses" AS t0
) AS matches;
-- each round, Needs from parts.ddl:7
SELECT * FROM (SELECT DISTINCT "whole"::VARCHAR AS "whole", "part"::VARCHAR AS "part", "quantity"::BIGINT AS "quantity", "route"::VARCHAR AS "route" FROM (
SELECT t0."whole" AS "whole", t1."part" AS "part", (t0."quantity" * t1."quantity") AS "quantity", ((t0."route" || '/') || t0."part") AS "route" FROM "Needs$new" AS t0 CROSS JOIN "Uses" AS t1 WHERE t1."whole" = t0."part"
) AS matches) AS found
WHERE NOT EXISTS (SELECT 1 FROM "Needs" AS old WHERE old."whole" IS NOT DISTINCT FROM found."whole" AND old."part" IS NOT DISTINCT FROM found."part" AND old."quantity" IS NOT DISTINCT FROM found."quantity" AND old."route" IS NOT DISTINCT FROM found."route");

-- 5. query Cost
-- from parts.ddl:15
SELECT DISTINCT "assembly"::VARCHAR AS "assembly", "cost"::DOUBLE AS "cost" FROM (
SELECT "$0" AS "assembly", sum("$1" ORDER BY "$1") AS "cost" FROM (
SELECT t0."whole" AS "$0", (CAST(t0."quantity" AS DOUBLE) * t1."price") AS "$1" FROM "Needs" AS t0 CROSS JOIN "Price" AS t1 WHERE t1."part" = t0."part"
) AS matches GROUP BY ("$0")
) AS matches;

-- 6. query Order
-- from parts.ddl:12
SELECT DISTINCT "part"::VARCHAR AS "part", "quantity"::BIGINT AS "quantity" FROM (
SELECT "$0" AS "part", CAST(sum("$1") AS BIGINT) AS "quantity" FROM (
SELECT t0."part" AS "$0", t0."quantity" AS "$1" FROM "Needs" AS t0 CROSS JOIN "Basic" AS t1 WHERE t0."whole" = 'bicycle' AND t1."part" = t0."part"
) AS matches GROUP BY ("$0")
) AS matches;

