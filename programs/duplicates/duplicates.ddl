# Find the rows of a mailing list that are one person, with no labels.
@input("people.csv")
Person(@key id int, name text, born date, street text, email text).

@equivalence Same?(a int, b int).

by_birth: md Person[name] ~ Person[name], Person[born] = Person[born] -> Same.
by_home:  md Person[name, street] ~ Person[name, street] -> Same.
by_email: md Person[email] = Person[email] -> Same.

# What you know overrides the rules: these are father and son.
Same(7, 8) = false.

# Rows 1 and 3 match under no rule, but each matches row 2. A cluster is named by its smallest member.
#> Same.clusters: 2, 1
#> Same.clusters: 3, 1
#> Same.clusters: 5, 4
#> Same.clusters: 6, 6
#> Same.clusters: 8, 8
