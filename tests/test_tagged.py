"""Examples as tagged files and as tables of values."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import smln
from smln.text.align import align
from smln.text.tagged import read_tagged

WANTED = [
    ("12 Elm & Oak Rd Leeds", [("12", "house"), ("Elm & Oak Rd", "street"), ("Leeds", "city")]),
    ("7 Höhe Köln", [("7", "house"), ("Höhe", "street"), ("Köln", "city")]),
]
FORMS = {
    "collection.xml": """<?xml version="1.0"?>\n<All><!-- <note> -->
        <One><house>12</house> <street>Elm &amp; Oak Rd</street> <city>Leeds</city></One>
        <One><house>7</house> <street>Höhe</street> <city>Köln</city></One></All>""",
    "indented.xml": """<set><seq>\n<house>12</house>\n <street>Elm &amp;\n Oak Rd</street>\n <city>Leeds</city>\n</seq>
        <seq id="2"><house>7</house><street>Höhe</street><city>Köln</city></seq></set>""",
    "lines.txt": "<house> 7 </house> <street> Höhe </street> <city> Köln </city>\n\n"
    "<house> 12 </house> <street> Elm & Oak Rd </street> <city> Leeds </city>\n",
    "bio.conll": "-DOCSTART- O\n\n12 CD B-house\nElm N B-street\n& C I-street\nOak N I-street\nRd N I-street\n"
    "Leeds N B-city\n\n7 CD S-house\nHöhe N S-street\nKöln N S-city",
    "plain.tsv": "12\thouse\r\nElm\tstreet\r\n&\tstreet\r\nOak Rd\tstreet\r\nLeeds\tcity\r\n\r\n"
    "7\thouse\r\nHöhe\tstreet\r\nKöln\tcity\r\n",
}


def read(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    texts, spans, names = read_tagged(tmp_path / name)
    places = list(zip(spans.texts, spans.starts, spans.ends, spans.labels, strict=True))
    return [(text, [(text[s:e], names[y]) for t, s, e, y in places if t == n]) for n, text in enumerate(texts)]


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_examples(tmp_path, name):
    assert read(tmp_path, name, FORMS[name]) == WANTED


def test_text_between_fields_has_no_label(tmp_path):
    wanted = [("to Leeds, UK", [("Leeds", "city"), ("UK", "land")])]
    assert read(tmp_path, "a.xml", "<r>to <city>Leeds</city>, <land>UK</land></r>") == wanted
    assert read(tmp_path, "a.conll", "a B-x\nb B-x\nc O\nd O") == [("a b c d", [("a", "x"), ("b", "x")])]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.xml", "<r>\n<city>Leeds</r>", "line 2: <city> is not closed"),
        ("a.xml", "\n\nLeeds</city>", "line 3: </city> closes nothing"),
        ("a.conll", "12 B-house\nElm\n", "line 2: a token has no tag"),
        ("a.conll", "", "no labelled text"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(tmp_path, name, content, words):
    with pytest.raises(smln.InputError, match=f"bad-examples.*{words}"):
        read(tmp_path, name, content)


@given(st.lists(st.sampled_from(["<a>", "</a>", "<b>", "</b>", "<c/>", "<!--", "x", " ", "\n", "&", "<", "B-a", "\t"])))
def test_any_file_gives_spans_inside_their_texts_or_an_error(tmp_path, pieces):
    try:
        examples = read(tmp_path, "any.txt", "".join(pieces))
    except smln.InputError:
        return
    assert all(words.strip() == words != "" for _, spans in examples for words, _ in spans)


@pytest.mark.parametrize(
    ("text", "values", "places"),
    [
        (
            "12 York Rd, York 12345",
            ("12", "york  rd", "York", "12345"),
            [(0, 2, 0), (3, 10, 1), (12, 16, 2), (17, 22, 3)],
        ),
        ("Walla Walla", (None, "Walla", "Walla", ""), [(0, 5, 1), (6, 11, 2)]),
        ("Elm, 3, Road", ("3", "Elm Road", None, None), [(0, 3, 1), (5, 6, 0), (8, 12, 1)]),
        ("東京都港区", (None, "港区", "東京都", None), [(0, 3, 2), (3, 5, 1)]),
    ],
)
def test_values_are_found_without_overlap(text, values, places):
    spans, missing = align([text], [values])
    assert list(zip(spans.starts, spans.ends, spans.labels, strict=True)) == places
    assert missing.tolist() == [-1]


def test_an_example_that_does_not_align_names_its_field():
    spans, missing = align(["1 Elm", "York", "2 Oak"], [("1", "Ash"), ("York", "York"), ("2", "Oak")])
    assert (spans.texts.tolist(), missing.tolist()) == ([2, 2], [1, 1, -1])
