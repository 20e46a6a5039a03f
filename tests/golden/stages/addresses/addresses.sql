-- 1. load Address

-- 2. load Known

-- 3. extract Parsed from Address[line]

-- 4. query City
-- from addresses.ddl:11
SELECT DISTINCT "id"::BIGINT AS "id", "city"::VARCHAR AS "city", "chance"::DOUBLE AS "chance" FROM (
SELECT t0."id" AS "id", t0."city" AS "city", t0."$probability" AS "chance" FROM "Parsed$sum10010" AS t0 WHERE (t0."$probability" > 0.1e0) AND (NOT EXISTS (SELECT 1 FROM "Known" AS t1 WHERE t1."id" = t0."id"))
) AS matches;

