import gzip
from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from smln.conversions import from_text
from smln.engines.embedded import DuckDB
from smln.errors import InputError
from smln.io.options import ReadOptions
from smln.io.read import find_input, load_table
from smln.schema import BOOL, DATE, FLOAT, INT, TEXT, TIMESTAMP, Column, Type, literal

INTS, TEXTS = Type("int", array=True), Type("text", array=True)
COLUMNS = [Column("id", INT, key=True), Column("full_name", TEXT), Column("rent", FLOAT)]
CLEAN = "id,full_name,rent\n1,Zoë,1.5\n2,,\n"
ROWS = [(1, "Zoë", 1.5), (2, None, None)]


@pytest.fixture(scope="module")
def engine():
    engine = DuckDB(2)
    yield engine
    engine.close()


@pytest.fixture
def read(engine, tmp_path):
    def read(source, columns=COLUMNS, name="f.csv", numbered=False, **options):
        if isinstance(source, str | bytes):
            (tmp_path / name).write_bytes(source.encode() if isinstance(source, str) else source)
            source = tmp_path / name
        count = load_table(engine, "t", "T", columns, source, ReadOptions(**options), numbered=numbered)
        rows = engine.rows("FROM t")
        assert count == len(rows)
        return rows

    return read


@pytest.mark.parametrize(
    ("type", "cases"),
    [
        (INT, {"7": 7, " +7 ": 7, "2.0": 2, "007": 7, "1e+05": 100000, "9007199254740993.0": 9007199254740993}),
        (INT, dict.fromkeys(["1.6", "0x10", "1_0", "1e-1", "1.25e1", "", "9223372036854775808"])),
        (FLOAT, {" 1e-3 ": 0.001, "inf": None, "nan": None, "1e999": None, "1_0": None}),
        (BOOL, {"TRUE": True, " y": True, "No": False, "0": False, "2": None}),
        (DATE, dict.fromkeys(["2024-03-04", "2024/3/4", "4 Mar 2024", "March 4, 2024", "20240304"], date(2024, 3, 4))),
        (DATE, dict.fromkeys(["03/04/24", "2024-03-04 10:00", "2024-02-30", "infinity"])),
        (TIMESTAMP, {"2024-03-04T10:00:00+02:00": datetime(2024, 3, 4, 8), "2024-03-04": datetime(2024, 3, 4)}),
        (INTS, {"[1, 2]": [1, 2], "{1,NULL}": [1, None], "[]": [], "[1.6]": None, "1": None}),
        (TEXTS, {'["a\\n", null]': ["a\n", None], '{a,"b,c"}': ["a", "b,c"], "[a, b]": ["a", "b"]}),
    ],
)
def test_text_converts_without_loss(engine, type, cases):
    assert {text: engine.rows(f"SELECT {from_text(literal(text), type)}")[0][0] for text in cases} == cases


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r\n", 1),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " | "),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        "Rents, 2024\n\n,,\n" + CLEAN,
        "\ufeff\r\n\r\nRents\r\n\r\n" + CLEAN.replace("\n", "\r\n"),
        '"Two\nlines"\n' + CLEAN,
        CLEAN.replace("\n", "\n\n,,\n  \n,\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n", ",\n", 1),
        'Rent,other,"Full Name",ID\n1.5,x, Zoë ,1\nN/A,y,,2.0',
    ],
)
def test_files_as_people_save_them(read, text):
    assert read(text) == ROWS


@pytest.mark.parametrize("name", ["a*.csv", "a[1].csv", "it's.csv", "a?.csv", "a\\[b.csv"])
def test_a_name_is_no_pattern(read, name):
    read("id,full_name,rent\n9,x,9\n", name="a1.csv")
    assert read(CLEAN, name=name) == ROWS


def test_packing_encoding_and_null_word(read):
    assert read(gzip.compress(CLEAN.encode()), name="f.csv.gz") == ROWS
    assert read(CLEAN.encode("utf-16"), encoding="utf-16") == ROWS
    assert read(CLEAN.replace("2,,", "2,?,?"), null="?") == ROWS


def test_order_duplicates_and_numbering(read):
    assert read("a\nNA\n\n007\nNA\n", [Column("a", TEXT)], numbered=True) == [("NA", 1), ("007", 2), ("NA", 3)]
    assert read("A,a\n1,2\n", [Column("a", INT)]) == [(2,)]
    assert read("a", [Column("a", INT)]) == []


@pytest.mark.parametrize(
    ("cells", "type", "options", "values"),
    [
        ("03/04/24 25/04/24", DATE, {}, [date(2024, 4, 3), date(2024, 4, 25)]),
        ("3/4/2024 4/25/2024", DATE, {}, [date(2024, 3, 4), date(2024, 4, 25)]),
        ("03-Apr-24", DATE, {}, [date(2024, 4, 3)]),
        ("03/04/2024", DATE, {"date_format": "%d/%m/%Y"}, [date(2024, 4, 3)]),
        ("1.234 1.234,5", FLOAT, {}, [1234.0, 1234.5]),
        ("1.234 0.5", FLOAT, {}, [1.234, 0.5]),
        ("1,234", FLOAT, {"decimal": ","}, [1.234]),
    ],
)
def test_a_column_or_an_option_settles_a_spelling(read, cells, type, options, values):
    text = "a;b\n" + "".join(f"{cell};x\n" for cell in cells.split())
    assert read(text, [Column("a", type)], **options) == [(value,) for value in values]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("id,full_name,rant\n", "no column `rent`.*did you mean `rant`"),
        ("id,Full Name,FULL_NAME,rent\n", "`full_name` could be"),
        (CLEAN + "1,a,2\n", "f.csv, row 3: the key `id` = '1' repeats that of row 1"),
        (CLEAN + ",a,2\n", "f.csv, row 3, column `id`.*empty"),
        (CLEAN + "3,a\n", "f.csv, row 3 .*has 2: '3,a'"),
        (CLEAN + "3,a,1,2\n", "f.csv, row 3 .*has 4"),
        (CLEAN + '3,"a,1\n4,b,1\n', "f.csv, row 3 .*quoted"),
        (CLEAN + "3.5,a,1\n", "f.csv, row 3, column `id`: '3.5'"),
        (CLEAN + "3,a,-\n", "row 3, column `rent`: '-'.*`null`"),
        ("id;full_name;rent\n1;a;1.234\n", "row 1, column `rent`: '1.234' is ambiguous.*decimal"),
        (CLEAN.encode("cp1252"), "not UTF-8.*encoding"),
        ("", "is empty"),
        ([(1, "a", 1), (2, "b")], "`T`, row 2"),
        ([(1.5, "a", 1)], "row 1, column `id`: '1.5'"),
        ([(1, object(), 1)], "row 1, column `full_name`"),
        (pa.table({"id": [1.5], "full_name": ["a"], "rent": [1]}), "row 1, column `id`: '1.5'"),
        (pa.table({"id": [1], "full_name": ["a"], "rent": [2**53 + 1]}), "column `rent`"),
        (5, "not a table"),
    ],
)
def test_mistakes_are_placed(read, source, message):
    with pytest.raises(InputError, match="(?s)" + message):
        read(source)


def test_an_ambiguous_date_names_the_option(read):
    with pytest.raises(InputError, match=r"(?s)'03/04/24' is ambiguous.*date_format"):
        read("a\n03/04/24\n", [Column("a", DATE)])


@pytest.mark.parametrize("kind", [dict, pd.DataFrame, pl.DataFrame, pa.table, lambda d: pd.DataFrame(d, dtype=object)])
def test_columns_from_python(read, kind):
    assert read(kind({"Rent": [1.5, None], "id": [1, 2], "Full Name": ["Zoë", None]})) == ROWS


def test_rows_and_arrays_from_python(read):
    assert read(ROWS) == ROWS
    assert read([]) == []
    assert read([{"id": 1, "full_name": "Zoë", "rent": 1.5}, {"id": np.int32(2)}]) == ROWS
    assert read({"a": np.array([1.0, np.nan])}, [Column("a", INT)]) == [(1,), (None,)]


def test_find_input(tmp_path):
    assert find_input(tmp_path, "A") is None
    (tmp_path / "input").mkdir()
    for name in ("A.csv", "A.csv~", "AB.csv"):
        (tmp_path / "input" / name).touch()
    assert find_input(tmp_path, "A") == tmp_path / "input" / "A.csv"
    (tmp_path / "input" / "A.parquet").touch()
    with pytest.raises(InputError, match=r"A\.csv or .*A\.parquet"):
        find_input(tmp_path, "A")
