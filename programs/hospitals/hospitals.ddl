# Clean hospital reports with dependencies, a master table of zip codes and a list of conditions.
@input("reports.csv")
Report(@key id int, provider text, name text, zip text, city text, state text, @vocabulary condition text, score text).

@master @input("zips.csv") Zip(@key zip text, city text, state text).
@master Condition(name text).
Condition("heart attack"). Condition("pneumonia"). Condition("stroke").

percent:  normalize Report[score] = regexp_extract(value, "\d+").
provider: fd Report[provider] -> [name, zip].
place:    md Report[zip] = Zip[zip] -> Report[city, state] = Zip[city, state].
listed:   ind Report[condition] in Condition[name].
range:    deny Report(score: s), s::int > 100.

# Later rules can read the repaired table.
@output Reports(city, COUNT(id)) :- repaired Report(id: id, city: city).

# The master table outvotes all three rows that say NV. Nothing says what the score of 910 should be, so it is reported.
#> Report.changes: 2, 2, name, Saint Brendan Memorial Hospital and Medical Centre of Linn Countx
#> Report.changes: 5, 5, zip, 83720, 83702
#> Report.changes: 6, 6, condition, pnuemonia, pneumonia
#> Report.changes: 10, 10, state, NV, WA
#> violations: range, Report, 8, 8, score, 910
#> Reports: Boise, 3
