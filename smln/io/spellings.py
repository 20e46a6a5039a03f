"""The ways in which people write numbers and dates, as SQL that reads a cell each way."""

from __future__ import annotations

from smln.conversions import from_text, matches, parse_time, trimmed, whole_day
from smln.io.options import ReadOptions
from smln.schema import DATE, FLOAT, INT, TIMESTAMP, Type, literal

_GAPS = " '\u2019\u00a0\u202f"  # between thousands, whatever the decimal mark


def spellings(cell: str, type: Type, separator: str | None, options: ReadOptions) -> dict[str, str]:
    """Each way to read a column of text, under the option that would choose it."""
    text = trimmed(cell)
    if type in (INT, FLOAT):
        usual = options.decimal or ("," if separator == ";" else ".")
        return {
            f'decimal = "{mark}"': from_text(_plain_number(text, mark, type == FLOAT or mark == usual), type)
            for mark in options.decimal or ".,"
        }
    if type in (DATE, TIMESTAMP):
        ways = _given_format(text, options.date_format) if options.date_format else _date_orders(text)
        # The standard order is safe beside any other, unless that one starts with the year too.
        standard = "NULL" if (options.date_format or "").startswith("%Y") else from_text(cell, type)
        return {
            f'date_format = "{format}"': f"coalesce({whole_day(sql) if type == DATE else sql}, {standard})"
            for format, sql in ways.items()
        }
    return {"": from_text(cell, type)}


def is_standard_first(type: Type, separator: str | None, options: ReadOptions) -> bool:
    """Whether a column that fits the standard spelling needs no second look. Beside semicolons, 1.234 does."""
    if type in (INT, FLOAT):
        return options.decimal == "." or (options.decimal is None and separator != ";")
    return type not in (DATE, TIMESTAMP) or options.date_format is None


def _plain_number(text: str, mark: str, may_group: bool) -> str:
    """Text with a decimal point and no thousands marks, or null if it is not written with this decimal `mark`."""
    other = "," if mark == "." else "."
    between = _GAPS + other * may_group
    grouped = matches(text, rf"[-+\x{{2212}}]?[1-9]\d{{0,2}}([{between}]\d{{3}})+([{mark}]\d*)?")
    plain = f"translate({text}, {literal(mark + chr(0x2212) + other + _GAPS)}, '.-')"
    has_groups = f"regexp_matches({text}, {literal(f'[{other}{_GAPS}]')})"
    return f"CASE WHEN NOT {has_groups} OR {grouped} THEN {plain} END"


def _given_format(text: str, format: str) -> dict[str, str]:
    has_time = any(code in format for code in ("%H", "%I", "%-H", "%-I", "%T", "%X", "%c"))
    parsed = f"try_strptime({text}, {literal(format)})" if has_time else parse_time(text, [format])
    # %Y would take 24 for the year 24.
    return {format: f"CASE WHEN year({parsed}) >= 100 THEN make_timestamp(epoch_us({parsed})) END"}


def _date_orders(text: str) -> dict[str, str]:
    slashed = f"regexp_replace({text}, '^(\\w+)[-/. ]+(\\w+)[-/., ]+(\\d+),?', '\\1/\\2/\\3')"
    year_last = matches(slashed, r"\w{1,3}/\w{1,3}/(\d\d|\d{4})( .*)?")
    short = matches(text, r"\d\d-\d\d-\d\d( .*)?")
    named = ["%d/%b/%y", "%b/%d/%y"]
    ways = {
        f"{order}/%Y": f"CASE WHEN {year_last} THEN {parse_time(slashed, [f'{order}/%y', f'{order}/%Y', *named])} END"
        for order in ("%d/%m", "%m/%d")
    }
    return {**ways, "%y-%m-%d": f"CASE WHEN {short} THEN {parse_time(text, ['%y-%m-%d'])} END"}
