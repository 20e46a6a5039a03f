# What goes into a bicycle, and what does it cost? Plain Datalog: recursion, negation and aggregates.
@input("uses.csv")   Uses(whole text, part text, quantity int).
@input("prices.csv") Price(@key part text, price float).

# Derived relations are sets, so the route keeps two ways to the same part apart.
Needs(whole, part, quantity, route) :- Uses(whole, part, quantity), route = whole.
Needs(whole, part, n * m, route || "/" || middle) :- Needs(whole, middle, n, route), Uses(middle, part, m).

Basic(part) :- Uses(_, part, _), !Uses(part, _, _).

@output Order(part text, quantity int).
Order(part, SUM(n)) :- Needs("bicycle", part, n, _), Basic(part).

@output Cost(assembly text, cost float).
Cost(whole, SUM(n * price)) :- Needs(whole, part, n, _), Price(part, price).

# Some of the answers:
#> Order: bolt, 10
#> Order: spoke, 64
#> Cost: bicycle, 150.50
