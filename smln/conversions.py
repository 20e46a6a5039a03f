"""SQL that reads text as a type. DuckDB's own casts round 1.6 to 2 and read 03/04/24 as the year 3."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from smln.schema import BOOL, DATE, FLOAT, INT, LENGTH, TEXT, TIMESTAMP, Type, literal

_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_ISO = r"\d{4}-\d\d?-\d\d?([ T]\d\d?:\d\d(:\d\d(\.\d{1,6}0*)?)?)?"
_ZONE = r" ?(Z|UTC|[+-]\d\d(:?\d\d)?)"
_MONTH_NAMES = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")


def from_text(sql: str, type: Type) -> str:
    """An expression that reads the text `sql` as `type`, and is null where that would lose or invent anything."""
    return _array(sql, type.element) if type.array else _SCALARS[type](sql)


def trimmed(sql: str) -> str:
    """Text without the white space around it."""
    return f"trim({sql}, ' \t\r\n\u00a0')"


def matches(sql: str, pattern: str) -> str:
    return f"regexp_full_match({sql}, {literal(pattern)})"


def parse_time(sql: str, date_formats: Iterable[str]) -> str:
    """A timestamp from a date in one of the `strptime` formats, with or without a time of day after it."""
    formats = [date + time for date in date_formats for time in _TIMES]
    return f"try_strptime({sql}, [{', '.join(map(literal, formats))}])"


def whole_day(timestamp: str) -> str:
    """The date of a timestamp, or null if it has a time of day."""
    return f"CASE WHEN CAST({timestamp} AS TIME) = TIME '00:00:00' THEN CAST({timestamp} AS DATE) END"


def _bool(sql: str) -> str:
    word = f"lower({trimmed(sql)})"
    return (
        f"CASE WHEN {sql} = 'true' THEN TRUE WHEN {sql} = 'false' THEN FALSE"
        f" WHEN {word} IN ('true', 't', 'yes', 'y', '1', '1.0') THEN TRUE"
        f" WHEN {word} IN ('false', 'f', 'no', 'n', '0', '0.0') THEN FALSE END"
    )


def _int(sql: str) -> str:
    cast, real = f"TRY_CAST({sql} AS BIGINT)", f"TRY_CAST({sql} AS DOUBLE)"
    whole = matches(sql, r"\s*[+-]?\d+(\.0*)?\s*")
    # With 15 digits at most and below 2^53, the double is whole only if the number is.
    scientific = matches(sql, r"\s*[+-]?\d(\.\d{0,14}0*)?[eE]\+?\d+\s*")
    return (
        f"CASE WHEN CAST({cast} AS VARCHAR) = {sql} THEN {cast}"
        f" WHEN {whole} THEN TRY_CAST(split_part({sql}, '.', 1) AS BIGINT)"
        f" WHEN {scientific} AND {real} = floor({real}) AND abs({real}) < {2**53} THEN TRY_CAST({real} AS BIGINT) END"
    )


def _float(sql: str) -> str:
    cast = f"TRY_CAST({sql} AS DOUBLE)"
    return f"CASE WHEN isfinite({cast}) AND NOT contains({sql}, '_') THEN {cast} END"


def _timestamp(sql: str) -> str:
    """A time with a zone becomes UTC. Spellings that leave day and month in doubt do not fit."""
    text = trimmed(sql)
    words = f"regexp_replace({text}, '[-/., ]+', ' ', 'g')"
    year_first = f"regexp_replace({text}, '^(\\d+)[-/.](\\d+)[-/.]', '\\1-\\2-')"
    plain, zoned = matches(text, _ISO), matches(text, _ISO + _ZONE)
    numbered = matches(text, r"\d{4}[-/.]\d\d?[-/.]\d\d?( [\d:]+( [AaPp][Mm])?)?")
    compact = matches(text, r"\d{8}")
    named = matches(words, r"(\d\d? \pL+|\pL+ \d\d?) \d{4}( [\d:]+( [AaPp][Mm])?)?")
    return (
        f"CASE WHEN {plain} THEN TRY_CAST({text} AS TIMESTAMP)"
        f" WHEN {zoned} THEN make_timestamp(epoch_us(TRY_CAST({text} AS TIMESTAMPTZ)))"
        f" WHEN {numbered} THEN {parse_time(year_first, ['%Y-%m-%d'])}"
        f" WHEN {compact} THEN try_strptime({text}, '%Y%m%d')"
        f" WHEN {named} THEN {parse_time(words, _MONTH_NAMES)} END"
    )


def _date(sql: str) -> str:
    plain = matches(sql, r"\d{4}-\d\d-\d\d")
    return f"CASE WHEN {plain} THEN TRY_CAST({sql} AS DATE) ELSE {whole_day(_timestamp(sql))} END"


def _array(sql: str, element: Type) -> str:
    bracketed = f"regexp_replace({sql}, '(?s)^\\s*\\{{(.*)\\}}\\s*$', '[\\1]')"
    items = f"TRY_CAST({bracketed} AS VARCHAR[])"
    if element == TEXT:  # only the JSON reader knows escapes such as \n
        is_json = f"starts_with(ltrim({sql}), '[') AND json_valid({sql})"
        return f"CASE WHEN {is_json} THEN json_extract_string({sql}, '$[*]') ELSE {items} END"
    item = '"$item"'
    values = f"list_transform({items}, lambda {item}: {from_text(item, element)})"
    return f"CASE WHEN list_count({values}) = list_count({items}) THEN {values} END"


_SCALARS: dict[Type, Callable[[str], str]] = {
    BOOL: _bool,
    INT: _int,
    FLOAT: _float,
    LENGTH: _float,
    TEXT: lambda sql: sql,
    DATE: _date,
    TIMESTAMP: _timestamp,
}
