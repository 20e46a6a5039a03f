-- 1. load Paper

-- 2. find doubtful cells in Paper by nearby, same_year

-- 3. solve repaired Paper

-- 4. query Stay
-- from affiliations.ddl:9
SELECT DISTINCT "author"::VARCHAR AS "author", "affiliation"::VARCHAR AS "affiliation", "first"::BIGINT AS "first", "last"::BIGINT AS "last" FROM (
SELECT "$0" AS "author", "$1" AS "affiliation", min("$2") AS "first", max("$3") AS "last" FROM (
SELECT t0."author" AS "$0", t0."affiliation" AS "$1", t0."year" AS "$2", t0."year" AS "$3" FROM "repaired Paper" AS t0 WHERE (t0."affiliation" IS NOT NULL)
) AS matches GROUP BY ("$0", "$1")
) AS matches;

