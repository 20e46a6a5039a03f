# Which reviews are favourable? Features from your own code: a Python function and a line-based program.
@input("reviews.csv") Review(@key id int, body text).

# A program that reads a row from each line, and prints any number of rows.
function sentences over (id int, body text) returns (id int, position int, sentence text)
    implementation "sentences.py" handles tsj lines.

Sentence(id int, position int, sentence text).
Sentence += sentences(id, body) :- Review(id, body).

# A Python function that gives one value, for use in any expression.
function tone over (sentence text) returns float implementation "tone.py:tone".

Favourable?(review int).
wording: @weight(1.5) @feature_value(t) Favourable(id) :- Sentence(id, _, s), t = tone(s).

# Some of the answers:
#> Favourable: 1, 0.989
#> Favourable: 2, 0.011
#> Favourable: 3, 0.500
#> Favourable: 4, 0.818
