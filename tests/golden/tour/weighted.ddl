Topic?(@key paper int, topic text).
@labels(vote) Good?(paper int).
Option(1, "ai"). Option(1, "db"). Option(2, "ai"). Option(2, "os").
Cites(1, 2, 0.5).

Topic(p, t) :- Option(p, t).
Good(1) = true.
@weight(1) @feature_value(share) Topic(a, t) => Topic(b, t) :- Cites(a, b, share).
@weight(0.5) Good(a) = Good(b) *:- Cites(a, b, _).
@hard EXISTS[Topic(_, "ai")].

Read?(paper int).
@weight(2) @feature_value(chance) Read(p) :- Topic(p, "ai") @ chance.
