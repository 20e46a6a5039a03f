# Who smokes, and who is at risk? Weighted rules over a few friends.
Friend(a text, b text).
Friend("ann", "bob").
Friend("bob", "cy").
Friend("cy", "dee").
Friend("dee", "eve").
Person(p) :- Friend(p, _); Friend(_, p).

# A `?` relation has one true-or-false variable for each row.
Smokes?(person text).
Cancer?(person text).

# What is known. Everything else is inferred.
Smokes("ann") = true.
Smokes("eve") = false.

const influence = 1.2.

rare:   @weight(-1)        Cancer(p) :- Person(p).
risk:   @weight(2)         Smokes(p) => Cancer(p) :- Person(p).
spread: @weight(influence) Smokes(a) = Smokes(b) :- Friend(a, b).

# Some of the answers:
#> Smokes: bob, 0.344
#> Smokes: dee, 0.066
#> Cancer: ann, 0.731
#> Cancer: eve, 0.269
