# Give each paper one topic, from its authors and citations: categorical variables and CSV inputs.

# With no rule, fact or @input, a relation is read from input/NAME.csv. The papers are made up.
Paper(@key id int, title text).
Wrote(author text, paper int).
Cites(citing int, cited int).
Known(paper int, topic text).

# One variable for each paper: exactly one of its rows is true.
Topic?(@key paper int, topic text).
Topic(p, t) :- Paper(p, _), Known(_, t).
Topic(p, t) = true :- Known(p, t).

same_author: @weight(0.5) Topic(p, t) => Topic(q, t) :- Wrote(a, p), Wrote(a, q), p != q.
citation:    @weight(1)   Topic(p, t) => Topic(q, t) :- Cites(p, q); Cites(q, p).

# A `?` atom in a body reads the result: here, each unlabelled paper's most probable topic.
@output Guess(title, topic) :- Topic(p, topic), Paper(p, title), !Known(p, _).

# Some of the answers:
#> Topic: 2, databases, 0.845
#> Topic: 6, learning, 0.870
#> Guess: Measuring loss at the edge, networks
