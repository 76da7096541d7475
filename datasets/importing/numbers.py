"""Numbers as spreadsheets write them: with a decimal point or comma, and perhaps with thousands marked."""

import math
import re
from collections.abc import Iterable
from typing import Literal

Decimal = Literal["point", "comma"]

_PATTERN = r"[+-]?((\d+|[1-9]\d{{0,2}}([{thousands}\s'\u2019]\d{{3}})+)({mark}\d*)?|{mark}\d+)(e[+-]?\d+)?"
_FORMS: dict[Decimal, re.Pattern[str]] = {
    "point": re.compile(_PATTERN.format(mark=r"\.", thousands=","), re.IGNORECASE),
    "comma": re.compile(_PATTERN.format(mark=",", thousands="."), re.IGNORECASE),
}


def readings(text: str) -> dict[Decimal, float]:
    """The value under each decimal mark that can read the text. "1,250" has two, and "1,25" one."""
    text = text.replace("\N{MINUS SIGN}", "-").removesuffix("%").strip()
    values: dict[Decimal, float] = {}
    for mark, form in _FORMS.items():
        if form.fullmatch(text):
            digits = text.replace(",", "") if mark == "point" else text.replace(".", "").replace(",", ".")
            value = float(re.sub(r"[\s'\u2019]", "", digits))
            if math.isfinite(value):
                values[mark] = value
    return values


def read_numbers(texts: Iterable[str], decimal: Decimal | None = None) -> dict[str, tuple[float, ...]]:
    """Each text that is a number, with its value. A text has two values if the column doesn't settle its mark."""
    read = {text: values for text in set(texts) if (values := readings(text))}
    if decimal is None:
        shown = {mark for values in read.values() if len(values) == 1 for mark in values}
        # Points alone are decimal points, unless they stand as "1.250" does beside "800".
        if not shown and all("." in text and "," not in text for text in read):
            shown = {"point"}
        decimal = shown.pop() if len(shown) == 1 else None
    return {
        text: (values[decimal],) if decimal in values else tuple(sorted(set(values.values())))
        for text, values in read.items()
    }
