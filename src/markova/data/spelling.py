"""How people write numbers, dates and missing values."""

import re
from collections.abc import Sequence
from itertools import product

from markova.data.sql import literal, text_list

NO_SYMBOL = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "NULL", "null")
"""Missing among text, in just this case: "Na", "none", "-" and "." are somebody's symbols."""

NO_NUMBER = ("", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "missing", "-", "--", "–", "—", ".", "?")
"""Missing among numbers and dates, in any case."""

# Wider than what is read: a column of "5%" should be refused as numbers, not modelled as symbols.
NUMBER = re.compile(
    r"[-+]?(?i:inf|infinity)|"
    r"[-+−(]?[$€£]?-?[.,]?\d(?:[\d.,]|['’ \xa0\u202f]\d{3})*(?:[eE][-+]?\d+)?(?:\s?[-%$€£)]| [a-zµ°/]{1,3})?"
)

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
"""Text that begins so, after any apostrophes, gets an apostrophe in CSV, which reading takes off again."""

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_YEAR = r"[12]\d{3}"
_CLOCK = r"\d\d?:\d\d[\d:.]*(?: ?[ap]m)?"
_DAY = rf"(?:{_YEAR}|\d\d?|{_MONTH})[-/. ]+(?:\d\d?|{_MONTH})[-/., ]+(?:{_YEAR}|\d\d?)"
_PERIOD = rf"{_YEAR}(?:[-/]|[- ]?[qmw])\d\d?|(?:q\d|\d\d?)[-/ ]{_YEAR}|{_MONTH}[-/ ]\d{{2,4}}|{_YEAR}[- ]{_MONTH}"
DATE = re.compile(rf"{_DAY}(?:[t, ]+{_CLOCK} ?(?:z|utc|[-+][\d:]+)?)?|{_PERIOD}|{_CLOCK}", re.IGNORECASE)


def unescaped(text: str) -> str:
    return text[1:] if text.startswith("'") and text.lstrip("'").startswith(FORMULA_STARTS) else text


def is_value(cell: str) -> bool:
    """Whether a cell is a number or a date rather than a word."""
    return bool(NUMBER.fullmatch(cell) or DATE.fullmatch(cell))


def are_numbers(cells: Sequence[str]) -> bool:
    """Whether these cells are meant as numbers, so that any word among them is a mistake.

    Counting distinct values keeps bins such as 0, 1-5 and 6+ as symbols.
    """
    present = [cell for cell in cells if cell.lower() not in NO_NUMBER]
    words = [cell for cell in present if not NUMBER.fullmatch(cell)]
    return len(words) <= max(len(present) / 10, len(present) > 2) or len(set(words)) < len(set(present)) / 2


def are_dates(cells: Sequence[str]) -> bool:
    return sum(bool(DATE.fullmatch(cell)) for cell in cells) > len(cells) / 2


def number_sql(cell: str, decimal: str) -> str:
    """SQL for the number in `cell`, or NULL, when `decimal` is "." or "," and the other may group thousands."""
    other = "," if decimal == "." else "."
    separator = f"[{other}'’ \xa0\u202f]"
    grouped = rf"[-+−]?[1-9]\d{{0,2}}({separator}\d{{3}})+([{decimal}]\d*)?"
    digits = (
        f"CASE WHEN NOT contains({cell}, '{other}') AND TRY_CAST(replace({cell}, ',', '.') AS DOUBLE) IS NOT NULL "
        f"THEN {cell} WHEN regexp_full_match(trim({cell}), {literal(grouped)}) "
        f"THEN regexp_replace({cell}, {literal(separator)}, '', 'g') "
        f"WHEN NOT contains({cell}, '{other}') THEN trim({cell}) END"
    )
    return f"TRY_CAST(replace(replace({digits}, ',', '.'), '−', '-') AS DOUBLE)"


def date_sql(cell: str, sample: Sequence[str]) -> list[str]:
    """SQL for the time in `cell`, or NULL, under each order of day, month and year that `sample` allows."""
    example = next(filter(DATE.fullmatch, sample))
    if re.match(r"\d{4}([-/])\d\d?\1\d\d?(?!.*[mM])", example):
        kind = "TIMESTAMPTZ" if re.search(r":.*[-+]", example) else "TIMESTAMP"
        return [f"epoch(TRY_CAST({cell} AS {kind}))"]
    # Each format that fails costs time in every row, so only those that the sample calls for are tried.
    shown = "\n".join(sample)
    clocks = ["%H:%M:%S", "%H:%M:%S %f", "%H:%M"] if re.search(r":\d\d:", shown) else ["%H:%M", "%H:%M:%S"]
    clocks += ["%I:%M %p", "%I:%M:%S %p"]
    suffixes = [f" {clock}" for clock in clocks if ":" in shown] + [""]
    months = ["%b", "%B", "%m"] if re.search(_MONTH, shown, re.IGNORECASE) else ["%m"]
    years = ["%Y"] if all(re.search(r"\d{4}", text) for text in sample) else ["%y", "%Y"]
    if re.fullmatch(_CLOCK, example, re.IGNORECASE):
        orders, suffixes = [clocks], [""]
    elif re.fullmatch(_PERIOD, example, re.IGNORECASE):
        # Only the order matters, so a quarter, month or week may pass for a day of the year.
        orders, cell = [["%Y %j", "{m} {y}", "%Y {m}"]], f"trim(regexp_replace({cell}, '(?i)[qmw](\\d)', ' \\1'))"
    elif re.match(r"\d{4}", example):
        orders = [["%Y {m} %d"]]
    else:
        orders = [["%d {m} {y}"], ["{m} %d {y}"], ["%y {m} %d"]]
    readings = (
        [day.format(m=month, y=year) + suffix for suffix, day, month, year in product(suffixes, days, months, years)]
        for days in orders
    )
    spaced = f"replace(replace(replace(replace({cell}, '-', ' '), '/', ' '), '.', ' '), ',', ' ')"
    return [f"epoch(try_strptime({spaced}, {text_list(formats)}))" for formats in readings]
