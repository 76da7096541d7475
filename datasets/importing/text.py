"""Cells and headings, without the differences that their writers didn't mean."""

import re
import unicodedata
from datetime import datetime, time
from typing import Any

MISSING = {
    *("", "-", "--", "?", ".", "\N{EN DASH}", "\N{EM DASH}", "na", "n/a", "n.a.", "<na>", "nan", "null", "\\n"),
    *("nd", "n.d.", "nt", "not determined", "not tested", "missing", "#n/a", "#value!", "#div/0!", "#num!", "#ref!"),
}
NO_VALUE = MISSING | {"none"}
"""Among numbers and dates. Among words, "none" may be meant."""
# Not NFKC, which would also turn 10³ into 103.
_NARROW = {code + 0xFEE0: code for code in range(0x21, 0x7F)}


def word(text: str) -> str:
    """A cell without its letter case, extra spaces and full-width forms."""
    return " ".join(unicodedata.normalize("NFC", text).translate(_NARROW).casefold().split())


def values_in(cell: str) -> list[str]:
    """The different values on a cell's lines or between its tabs. As one `word`, 37 above 136 would be 37,136."""
    parts = cell.replace("\t", "\n").splitlines()
    return list({word(part): part.strip() for part in parts if part.strip()}.values()) if len(parts) > 1 else [cell]


def cell_text(value: Any) -> str:
    """A value from a workbook or from Python, as a text file would hold it."""
    if isinstance(value, datetime) and value == value and value.time() == time():
        return value.date().isoformat()
    return "" if value is None else str(value).strip()


def normalised(name: str) -> str:
    """A heading or keyword as a `word`, without its spaces and punctuation."""
    return re.sub(r"[\W_]+", "", word(name)) or name
