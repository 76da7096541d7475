"""What other columns say about a measurement: its sign, such as ">", and its unit."""

import re
from collections.abc import Sequence

from ...errors import GraphshiftError
from ..input_data import InputData
from ..numbers import readings
from ..readers.table import find_column
from ..text import NO_VALUE, word

_SPELLINGS = {"<": "< << lt LT", "<=": "<= =< ≤ le LE", ">": "> >> gt GT", ">=": ">= => ≥ ge GE"}
SIGNS = {
    form.format(spelling): sign
    for sign, spellings in _SPELLINGS.items()
    for spelling in spellings.split()
    for form in ("{}", "'{}'", "{}'", "'{}")
}
"""ChEMBL puts its signs in quotes, of which a spreadsheet may hide the first."""
_EXACT = {"=", "==", "~", "≈", "eq"} | NO_VALUE
_SIGN_WORDS = re.compile("qualifier|qual|relationship|relation|operator|modifier|mod|prefix|sign|censoring|censored")
_UNIT_WORDS = re.compile(r"(?<!sub)(units?([\W_]*of[\W_]*measure(ment)?)?|uom)(?![a-z])|^units?")
_AMOUNT = r"(%|[kdcmuμnpf]?(m|mol|g|l|s)|h|hr|min|ppm|k?cal|k?j)"
_UNIT = rf"\s*{_AMOUNT}(\s*/\s*{_AMOUNT})*\s*"
_UNIT_IN_HEADING = re.compile(rf"\({_UNIT}\)|\[{_UNIT}\]|[\W_][munpμ]m(?![^\W_])")
_LOGARITHM = re.compile(
    r"pK|(?i:(?<![a-z])p(ic|ec|ac|xc|cc|ld|gi|k|chembl)|p(ic|ec|ac|xc|cc|ld|gi)\d"
    r"|(neg(ative)?|minus)[\W_]*log|[-\u2212]\s*log|log(10)?\W*1/)"
)
"""A negative logarithm, anywhere in a heading."""


def is_unit_heading(heading: str) -> bool:
    return bool(_UNIT_WORDS.search(word(heading)))


def measurements(source: InputData, labels: Sequence[str], qualifiers: Sequence[str]) -> list[list[str]]:
    """Each label's cells, with the sign in front. `qualifiers` names each label's column of signs, or is "none"."""
    signed = [name for name, cells in zip(source.header, source.columns, strict=True) if _holds_signs(cells)]
    if qualifiers:
        chosen = [
            None if name.lower() == "none" else source.header[find_column(source.header, name)] for name in qualifiers
        ]
    else:
        chosen = [_own_signs(label, signed, alone=len(labels) == 1) for label in labels]
        source.notes.extend(
            f"Warning: the column '{name}' holds signs such as '>', and wasn't used. If it belongs to a label, name it "
            "with --qualifier."
            for name in signed
            if name not in chosen and None in chosen
        )
    columns = []
    for label, qualifier in zip(labels, chosen, strict=True):
        cells = source.column(label)
        measured = [word(cell) not in NO_VALUE for cell in cells]
        _check_units(source, label, labels, measured)
        if qualifier is not None:
            source.notes.append(f"The signs of '{label}', such as '>', come from the column '{qualifier}'.")
            signs = source.column(qualifier)
            if stray := next((each for each in signs if not _is_sign(each)), None):
                raise GraphshiftError(
                    f"The column '{qualifier}' must hold signs such as =, < and >, not '{stray}'. Mend it, or pass "
                    "--qualifier none."
                )
            cells = [
                SIGNS.get(sign, "") + cell if has and not cell.startswith(tuple("<>≤≥")) else cell
                for sign, cell, has in zip(signs, cells, measured, strict=True)
            ]
        columns.append(cells)
    return columns


def _is_sign(cell: str) -> bool:
    return cell in SIGNS or word(cell).strip("'") in _EXACT


def _holds_signs(cells: Sequence[str]) -> bool:
    return not SIGNS.keys().isdisjoint(cells) and 2 * sum(map(_is_sign, cells)) > len(cells)


def _stem(heading: str) -> str:
    """What a heading measures: "ic50" for "IC50 value (nM)"."""
    bare = re.sub(r"[\W_]+", "", _UNIT_IN_HEADING.sub("", word(heading)))
    return re.sub("values?$|^values?", "", bare)


def _own_signs(label: str, signed: Sequence[str], alone: bool) -> str | None:
    """The column that is named after the label or, for a single label, the one that is only named "relation"."""
    rest = {name: _SIGN_WORDS.sub("", _stem(name)) for name in signed}
    own = [name for name in signed if rest[name] == _SIGN_WORDS.sub("", _stem(label))]
    # Beside pIC50, a bare "relation" may be that of the IC50, which points the other way.
    if not own and alone and not _LOGARITHM.search(label):
        own = [name for name in signed if not rest[name]]
    if len(own) > 1:
        raise GraphshiftError(f"The signs of '{label}' could be in {' or '.join(own)}. Name one with --qualifier.")
    return own[0] if own else None


def _check_units(source: InputData, label: str, labels: Sequence[str], measured: Sequence[bool]) -> None:
    """Mixed units are refused in a column that is named after the label, and give a warning if they may be its own."""
    for name, cells in zip(source.header, source.columns, strict=True):
        if name in labels or not is_unit_heading(name):
            continue
        used = dict.fromkeys(cell for cell, has in zip(cells, measured, strict=True) if has)
        units = {_unit(cell): cell for cell in used if word(cell) not in NO_VALUE and not readings(cell)}
        if len(units) < 2:
            continue
        found, owner = ", ".join(sorted(units.values())[:8]), _stem(_UNIT_WORDS.sub("", word(name)))
        if owner == _stem(label):
            raise GraphshiftError(
                f"'{label}' mixes units ({found} in the column '{name}'), so its values can't be compared. Convert "
                "them, keep the rows of one unit, or use a column such as 'pChEMBL Value'."
            )
        if owner not in map(_stem, labels):
            source.notes.append(
                f"Warning: the column '{name}' mixes units ({found}). If they are those of '{label}', its values can't "
                "be compared: convert them, or keep the rows of one unit."
            )


def _unit(cell: str) -> str:
    return word(cell).replace("\N{GREEK SMALL LETTER MU}", "u")
