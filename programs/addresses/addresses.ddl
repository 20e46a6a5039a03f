# Split address lines into fields, learning from 40 examples. The data is simulated.
@input("addresses.csv") Address(@key id int, line text).
@input("labelled.csv")  Known(id int, house text, street text, city text, zip text).

Parsed?(@key id int, house text, street text, city text, zip text).

@examples(Known) @top(3) @once(house, street, city, zip) @tokens(Token)
extract Parsed from Address[line].

# The chance of a city is summed over all the ways to parse the rest of the line.
@output City(id, city, chance) :- Parsed(id: id, city: city) @ chance, chance > 0.1, !Known(id: id).

# Some of the answers:
#> City: 45, Winby, 1.0
#> City: 56, Roswinham, 1.0
#> Token: 1, 4, 10, Elwood, street
