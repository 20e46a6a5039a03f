import pytest

from smln.engines.embedded import DuckDB
from smln.engines.protocol import QueryError
from smln.errors import InputError, Source, Span
from smln.execute.user_functions import call_rows, define_scalar
from smln.schema import BOOL, INT, TEXT, Column, Type, UserFunction

SPAN = Span(Source("p.ddl", "function f"), 0, 10)
N = (Column("n", INT),)
PAIR = (Column("n", INT), Column("word", TEXT))
TEN = "SELECT * FROM range(10)"


@pytest.fixture
def engine():
    engine = DuckDB(2)
    yield engine
    engine.close()


@pytest.fixture
def declare(tmp_path):
    def declare(returns, code="", implementation=None, protocol="python", parameters=N):
        (tmp_path / "my f.py").write_text(code)
        return UserFunction("f", parameters, returns, implementation, protocol, tmp_path, SPAN)

    return declare


def test_a_scalar_is_not_called_on_null(engine, declare):
    failure = define_scalar(engine, declare(INT, "def g(n): return n + 1.0", "my f.py:g"), None, "f")
    assert engine.rows("SELECT f(1), f(NULL)") == [(2, None)]
    assert failure() is None


@pytest.mark.parametrize(
    ("body", "message"), [("1 // (n - 7)", r"n = 7.*ZeroDivisionError.*my f\.py, line 2"), ("n / 2", r"n = 1.*0\.5")]
)
def test_a_scalar_failure_is_recorded(engine, declare, body, message):
    failure = define_scalar(engine, declare(INT, f"def g(n):\n return {body}", "my f.py:g"), None, "f")
    with pytest.raises(QueryError):
        engine.rows("SELECT f(range) FROM range(10)")
    with pytest.raises(InputError, match=message):
        raise failure()


@pytest.mark.parametrize(
    ("code", "implementation", "message"),
    [("", "no.py:g", "does not exist"), ("split = len", "my f.py:splat", "`split`"), ("(", "my f.py:g", "SyntaxError")],
)
def test_a_function_that_cannot_be_loaded(engine, declare, code, implementation, message):
    with pytest.raises(InputError, match=message):
        define_scalar(engine, declare(INT, code, implementation), None, "f")


@pytest.mark.parametrize(
    ("returns", "function", "rows"),
    [
        (PAIR, lambda n: (n, "a") if n else None, [(1, "a")]),
        (PAIR, lambda n: [{"word": "", "n": n}] * n, [(1, "")]),
        (N, lambda n: iter([n, n]), [(0,), (0,), (1,), (1,)]),
        (N, lambda n: n, [(0,), (1,)]),
        (N, lambda n: [], []),
    ],
)
def test_python_rows(engine, declare, returns, function, rows):
    call_rows(engine, declare(returns), function, "SELECT * FROM range(2)", "t")
    assert engine.rows("FROM t") == rows


@pytest.mark.parametrize(("bad", "message"), [((1,), "2 column"), ((1.5, "a"), "1.5"), ((1, len), "cannot hold")])
def test_a_bad_python_row_is_blamed(engine, declare, bad, message):
    with pytest.raises(InputError, match=f"n = 7.*{message}"):
        call_rows(engine, declare(PAIR), lambda n: [bad if n == 7 else (n, "a")] * 2, TEN, "t")


@pytest.mark.parametrize("protocol", ["tsv", "tsj", "json"])
def test_values_survive_a_program(engine, declare, protocol):
    columns = (Column("a", TEXT), Column("b", Type("text", array=True)), Column("c", BOOL), Column("d", INT))
    query = """SELECT 'é\t\\N\n', ['a b', 'NULL', NULL, '"\\', '', 'x\ny'], true, NULL::BIGINT FROM range(20000)"""
    echo = "import sys\nfor line in sys.stdin: print(line, end='')"
    call_rows(engine, declare(columns, echo, "'my f.py'", protocol, columns), None, query, "t")
    assert engine.rows("SELECT *, count(*) FROM t GROUP BY ALL") == [(*engine.rows(query)[0], 20000)]


@pytest.mark.parametrize(
    ("fault", "message"),
    [("sys.exit('boom')", "status 1.*boom"), ("print('{')", "not a line of tsj"), ("print(0.5)", "0.5")],
)
def test_a_failing_program_is_blamed_on_its_row(engine, declare, fault, message):
    code = f"import sys\nfor line in sys.stdin: {fault} if int(line) == 7 else print(1)"
    with pytest.raises(InputError, match=f"(?s)n = 7.*{message}"):
        call_rows(engine, declare(N, code, "'my f.py'", "tsj"), None, TEN, "t")
