# A spatial Bayesian network gives each field's chance of erosion, from a Hugin file.
# Written by: smln new bayesnet erosion.net fields.csv --node Cover=land_use --codes Cover=1:forest,2:crops,3:bare
#   --breaks Slope=8 --targets Erosion
@input("fields.csv")
Cell(x int, y int, land_use float, slope float).

States(node text, states text[]).
States("Cover", array("forest", "crops", "bare")).
States("Slope", array("gentle", "steep")).
States("Rain", array("light", "heavy")).
States("Runoff", array("low", "high")).
States("Erosion", array("slight", "severe")).

# The states that each place shows. Places that show the same are one case, which is solved once.
Seen(x, y, case, s1, s2) :- Cell(x: x, y: y, land_use: n1, slope: n2),
    s1 = if n1 = 1 then "forest"
        else if n1 = 2 then "crops"
        else if n1 = 3 then "bare"
        else coalesce(n1::text, "") end,
    s2 = if n2 IS NULL then ""
        else if n2 < 8 then "gentle"
        else "steep" end,
    case = array_to_string(array(s1, s2), "|").
Case(case) :- Seen(case: case).

# In each case, each node has one state. A cell that stands for no state stops the run.
State?(@key case text, @key node text, state text).
State(case, node, state) :- Case(case), States(node, names), state = unnest(names).
State(case, "Cover", s) = true :- Seen(case: case, s1: s), s != "".
@hard State(case, "Cover", "forest")
    v State(case, "Cover", "crops")
    v State(case, "Cover", "bare") :- Case(case).
State(case, "Slope", s) = true :- Seen(case: case, s2: s), s != "".

# The nodes to report.
Target(node text).
Target("Erosion").
@output Posterior(x int, y int, node text, state text, probability float).
Posterior(x, y, node, state, p) :-
    Seen(x: x, y: y, case: case), Target(node), State(case, node, state) @ p.

# The chances that Cover is forest, crops, bare.
CoverTable(chances float[]).
CoverTable(array(0.5, 0.4, 0.1)).
Cover: @weight(1) @feature_value(ln(chance))
    State(case, "Cover", s) :-
    Case(case), CoverTable(chances), States("Cover", names),
    i = unnest(range(1, 4)), s = names[i], chance = chances[i], chance > 0.

# The chances that Slope is gentle, steep.
SlopeTable(chances float[]).
SlopeTable(array(0.7, 0.3)).
Slope: @weight(1) @feature_value(ln(chance))
    State(case, "Slope", s) :-
    Case(case), SlopeTable(chances), States("Slope", names),
    i = unnest(range(1, 3)), s = names[i], chance = chances[i], chance > 0.

# The chances that Rain is light, heavy.
RainTable(chances float[]).
RainTable(array(0.75, 0.25)).
Rain: @weight(1) @feature_value(ln(chance))
    State(case, "Rain", s) :-
    Case(case), RainTable(chances), States("Rain", names),
    i = unnest(range(1, 3)), s = names[i], chance = chances[i], chance > 0.

# The chances that Runoff is low, high, given Slope, Rain.
RunoffTable(p1 text, p2 text, chances float[]).
RunoffTable("gentle", "light", array(1, 0)).
RunoffTable("gentle", "heavy", array(0.6, 0.4)).
RunoffTable("steep", "light", array(0.7, 0.3)).
RunoffTable("steep", "heavy", array(0.1, 0.9)).
Runoff: @weight(1) @feature_value(ln(chance))
    State(case, "Slope", p1) ^ State(case, "Rain", p2) ^ State(case, "Runoff", s) :-
    Case(case), RunoffTable(p1, p2, chances), States("Runoff", names),
    i = unnest(range(1, 3)), s = names[i], chance = chances[i], chance > 0.
RunoffImpossible: @hard
    !(State(case, "Slope", p1) ^ State(case, "Rain", p2) ^ State(case, "Runoff", s)) :-
    Case(case), RunoffTable(p1, p2, chances), States("Runoff", names),
    i = unnest(range(1, 3)), s = names[i], chance = chances[i], chance = 0.

# The chances that Erosion is slight, severe, given Cover, Runoff.
ErosionTable(p1 text, p2 text, chances float[]).
ErosionTable("forest", "low", array(0.98, 0.02)).
ErosionTable("forest", "high", array(0.9, 0.1)).
ErosionTable("crops", "low", array(0.9, 0.1)).
ErosionTable("crops", "high", array(0.5, 0.5)).
ErosionTable("bare", "low", array(0.7, 0.3)).
ErosionTable("bare", "high", array(0.1, 0.9)).
Erosion: @weight(1) @feature_value(ln(chance))
    State(case, "Cover", p1) ^ State(case, "Runoff", p2) ^ State(case, "Erosion", s) :-
    Case(case), ErosionTable(p1, p2, chances), States("Erosion", names),
    i = unnest(range(1, 3)), s = names[i], chance = chances[i], chance > 0.

#> Posterior: 100, 100, Erosion, severe, 0.570
#> Posterior: 200, 100, Erosion, severe, 0.423
