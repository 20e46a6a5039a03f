"""CSV and TSV files: find the separator and the header, and give the cells as they were typed."""

from __future__ import annotations

import codecs
import csv
import gzip
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TextIO

from smln.conversions import trimmed
from smln.engines.protocol import Engine, OutOfMemoryError, QueryError
from smln.io.cells import Cells, file_literal, input_error, loose, shown
from smln.io.options import ReadOptions
from smln.schema import literal

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 100  # lines
_UTF8 = "utf-8-sig"


@dataclass(frozen=True)
class Sheet:
    """Where the table is in a text file."""

    path: Path
    encoding: str
    separator: str
    rows_above: int
    header: tuple[str, ...]
    is_plain: bool  # DuckDB can decode the file, and will count the rows above the header as we did


def locate(path: Path, names: Sequence[str], options: ReadOptions) -> Sheet:
    """The header is the first row that holds the most of the declared `names`."""
    encoding = _encoding(path, options)
    with _opened(path, encoding) as file:
        lines = list(islice(file, _HEADER_WITHIN))
    wanted = set(map(loose, names))
    best: tuple[tuple[int, int, int], Sheet] | None = None
    for separator in _separators(path, lines, options):
        is_plain = encoding == _UTF8
        with _long_cells():
            for above, row in enumerate(csv.reader(lines, delimiter=separator, skipinitialspace=True)):
                found, filled = len(wanted.intersection(map(loose, row))), sum(map(bool, row))
                # Where no name helps, a row that is mostly empty is a title.
                score = (
                    (found, -above, len(row)) if found else (0, min(filled, 2) + (2 <= filled > len(row) / 2), -above)
                )
                if "".join(row).strip() and (best is None or score > best[0]):
                    best = score, Sheet(path, encoding, separator, above, tuple(row), is_plain)
                if best and wanted and best[0][0] == len(wanted) and above >= best[1].rows_above:
                    break
                is_plain = is_plain and '"' not in lines[above]
    if best is None:
        raise input_error("missing-column", f"{path} is empty", f"its first row should be: {','.join(names)}")
    return best[1]


def raw_cells(sheet: Sheet, longest_line: int = 2_000_000) -> Cells:
    """Every column as text, without blank rows. The query fails on an untidy file, which `stored_cells` can read."""
    names = [f"c{position}" for position in range(len(sheet.header))]
    columns = ", ".join(f"{name}: 'VARCHAR'" for name in names)
    source = (
        f"read_csv({file_literal(sheet.path)}, columns = {{{columns}}}, delim = {literal(sheet.separator)},"
        f" skip = {sheet.rows_above + 1}, header = false, auto_detect = false, quote = '\"', escape = '\"',"
        f" allow_quoted_nulls = false, hive_partitioning = false, max_line_size = {longest_line},"
        f" compression = '{'gzip' if _is_gzipped(sheet.path) else 'none'}')"
    )
    # A lone "" is how a row of nulls is told from a blank line.
    all_null = " AND ".join(["c0 = ''", *(f"{name} IS NULL" for name in names[1:])])
    content = trimmed(f"concat({', '.join(names)})")
    query = f"SELECT * FROM {source} WHERE CASE WHEN c0 >= '!' THEN TRUE ELSE {content} <> '' OR {all_null} END"
    return Cells(str(sheet.path), query, sheet.header, ("VARCHAR",) * len(names), sheet.separator)


@contextmanager
def stored_cells(engine: Engine, sheet: Sheet) -> Iterator[Cells]:
    """The raw cells of any well-formed file, held in a table for as long as the block runs."""
    try:
        if not (sheet.is_plain and _store(engine, raw_cells(sheet))):
            _store_tidied(engine, sheet)
        yield replace(raw_cells(sheet), query='SELECT * FROM "$cells"')
    finally:
        engine.drop("$cells")


def _store(engine: Engine, cells: Cells) -> bool:
    try:
        engine.create("$cells", cells.query)
    except OutOfMemoryError:
        raise
    except QueryError:
        return False
    return True


def _store_tidied(engine: Engine, sheet: Sheet) -> None:
    """Go through a clean copy, for other encodings, mixed line ends, short blank rows and very long lines."""
    with tempfile.TemporaryDirectory(prefix="smln-") as scratch:
        copy = Path(scratch, "tidy.csv")
        with _opened(sheet.path, sheet.encoding) as file, copy.open("w", encoding="utf-8", newline="") as tidy:
            writer = csv.writer(tidy, delimiter=sheet.separator)
            writer.writerow(["header"] * len(sheet.header))
            with _long_cells():
                longest = max(map(writer.writerow, _data_rows(sheet, file)), default=0)
        engine.create("$cells", raw_cells(replace(sheet, path=copy, rows_above=0), 4 * longest + 2_000_000).query)


def _data_rows(sheet: Sheet, lines: Iterable[str]) -> Iterator[list[str]]:
    lines = iter(lines)
    top = csv.reader(lines, delimiter=sheet.separator, skipinitialspace=True)
    next(islice(top, sheet.rows_above, None))
    reader = csv.reader(lines, delimiter=sheet.separator, skipinitialspace=True, strict=True)
    width = len(sheet.header)
    named = max(position for position, title in enumerate(sheet.header, 1) if title.strip())
    number, line = 1, top.line_num + 1
    try:
        for row in reader:
            if "".join(row).strip():
                if len(row) < named or "".join(row[width:]).strip():
                    raise input_error(
                        "ragged-row",
                        f"{sheet.path}, row {number} (line {line}): the header has {named} columns,"
                        f" but this row has {len(row)}: {shown(sheet.separator.join(row))}",
                        f"put quotes around a cell that holds {sheet.separator!r}, or give @input a `separator`",
                    )
                yield (row + [""] * width)[:width]
                number += 1
            line = top.line_num + reader.line_num + 1
    except csv.Error as error:
        message = f"{sheet.path}, row {number} (line {line}): a quoted cell does not end properly ({error})"
        raise input_error("bad-quote", message, 'inside a quoted cell, write " as ""') from None


def _separators(path: Path, lines: Sequence[str], options: ReadOptions) -> str:
    """The separators to try, likeliest first."""
    if options.separator is not None:
        separator = "\t" if options.separator in ("tab", "\\t") else options.separator
        if len(separator) != 1 or separator in '"\r\n':
            raise input_error("bad-option", f'{path}: `separator` must be one character or "tab", not {separator!r}')
        return separator
    first = lines[0].rstrip("\r\n").strip('"') if lines else ""
    if first[:4].lower() == "sep=" and len(first) == 5 and first[4] != '"':
        return first[4]
    if ".tsv" in path.name.lower():
        return "\t" + _SEPARATORS.replace("\t", "")
    return _SEPARATORS[1:] + "," if options.decimal == "," else _SEPARATORS


def _encoding(path: Path, options: ReadOptions) -> str:
    try:
        name = codecs.lookup(options.encoding or "utf-8").name
        "a".encode(name)  # refuses codecs that are not for text
    except (LookupError, ValueError):
        message = f"{path}: there is no `encoding` called {options.encoding!r}"
        raise input_error("bad-option", message, 'common ones are "cp1252", "latin-1" and "utf-16"') from None
    return _UTF8 if name == "utf-8" else name


def _is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


@contextmanager
def _opened(path: Path, encoding: str) -> Iterator[TextIO]:
    try:
        with (
            gzip.open(path, "rt", encoding=encoding, newline="")
            if _is_gzipped(path)
            else path.open(encoding=encoding, newline="")
        ) as file:
            yield file
    except UnicodeError as error:
        near = ""
        if isinstance(error, UnicodeDecodeError):
            near = f" near {error.object[max(0, error.start - 20) : error.end + 20]!r}"
        message = f"{path} is not {'UTF-8' if encoding == _UTF8 else encoding} text{near}"
        hint = 'save it as UTF-8, or name its encoding, as in @input("...", encoding = "cp1252") or "utf-16"'
        raise input_error("bad-encoding", message, hint) from None
    except (OSError, EOFError, zlib.error) as error:
        raise input_error("unreadable-input", f"cannot read {path}: {error}") from None


@contextmanager
def _long_cells() -> Iterator[None]:
    """Lift the csv module's limit on a cell, which the whole process shares."""
    limit = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(limit)
