const far = 2.
Edge(a int, b int).
Edge(1, 2). Edge(2, 3). Edge(3, 4).
Name(1, "start").

Path(a, b, 1) :- Edge(a, b).
Longer: Path(a, c, n + 1) :- Path(a, b, n), Edge(a: b, b: c).
@output Leaf(b) :- Edge(_, b), !Edge(b, _).
@output Fanout(a, COUNT(b)) :- Path(a, b, _).
@output Title(a, title) :- Edge(a, _), OPTIONAL[Name(a, name)], title = coalesce(name, "node " || a).
@output Near(a) :- Edge(a, _), ALL[Path(a, _, n), n <= far]; Leaf(a).
