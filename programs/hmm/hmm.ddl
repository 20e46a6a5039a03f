# A spatial hidden Markov model finds two kinds of soil, never labelled, in simulated moisture readings.
# Written by: smln new hmm soil.csv --observations moisture --bins 4
@input("soil.csv")
Cell(@key x int, @key y int, moisture float).

# Each cell has up to 4 neighbours. Half of the steps reach each pair once.
Step(across int, up int).
Step(1, 0). Step(0, 1).
Neighbours(x, y, x2, y2) :- Cell(x: x, y: y), Step(dx, dy), x2 = x + dx, y2 = y + dy, Cell(x: x2, y: y2).

# No place is ever labelled, so the classes' numbers mean nothing.
const classes = 2.
Hidden?(@key x int, @key y int, class int).
Hidden(x, y, k) :- Cell(x: x, y: y), k = unnest(range(1, classes + 1)).
neighbours: @weight(?) Hidden(x, y, k) ^ Hidden(x2, y2, k) :- Neighbours(x, y, x2, y2).

# What each class shows in moisture. It is evidence, so that the weights are fitted to explain it.
MoistureLevel(value text).
MoistureLevel("below 28.8"). MoistureLevel("28.8 to 33.1"). MoistureLevel("33.1 to 37.2"). MoistureLevel("from 37.2").
Moisture?(@key x int, @key y int, class text).
Moisture(x, y, c) :- Cell(x: x, y: y), MoistureLevel(c).
Moisture(x, y, c) = true :- Cell(x: x, y: y, moisture: n), n IS NOT NULL,
    c = if n < 28.8 then "below 28.8"
        else if n < 33.1 then "28.8 to 33.1"
        else if n < 37.2 then "33.1 to 37.2"
        else "from 37.2" end.
moisture: @weight(k, c) Hidden(x, y, k) ^ Moisture(x, y, c).

# The most probable class of each place.
@output Map(x int, y int, class int).
Map(x, y, k) :- Hidden(x, y, k).

#> weights: neighbours, , 0.9
