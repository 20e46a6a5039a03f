# A spatial Markov random field fills the gaps in a simulated map of land cover.
# Written by: smln new mrf land.csv --response cover
@input("land.csv")
Cell(@key x int, @key y int, cover text).

# Each cell has up to 4 neighbours. Half of the steps reach each pair once.
Step(across int, up int).
Step(1, 0). Step(0, 1).
Neighbours(x, y, x2, y2) :- Cell(x: x, y: y), Step(dx, dy), x2 = x + dx, y2 = y + dy, Cell(x: x2, y: y2).

# Each place has one class.
Class(class text).
Class("grass"). Class("marsh"). Class("wood").
Cover?(@key x int, @key y int, class text).
Cover(x, y, c) :- Cell(x: x, y: y), Class(c).
Cover(x, y, c) = true :- Cell(x: x, y: y, cover: c), c IS NOT NULL.

# How common each class is, against "grass".
prevalence: @weight(c) Cover(x, y, c) :- Cell(x: x, y: y), Class(c), c != "grass".

# What a border between two classes scores. The lower it is, the more rarely they lie side by side.
border: @weight(c, d) Cover(x, y, c) ^ Cover(x2, y2, d) :-
    Neighbours(x, y, x2, y2), Class(c), Class(d), c < d;
    Neighbours(x2, y2, x, y), Class(c), Class(d), c < d.

# The most probable class of each place.
@output Map(x int, y int, class text).
Map(x, y, c) :- Cover(x, y, c).

#> Cover: 16, 8, grass, 0.96
#> Map: 8, 7, wood
