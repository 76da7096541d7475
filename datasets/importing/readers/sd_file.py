"""SD files and molfiles. A record becomes a row: its structure's SMILES, its title, and its data fields."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from rdkit import Chem, rdBase

from ...errors import GraphshiftError
from .. import limits
from ..text import normalised, word
from .table import InputRow, InputTable, find_column
from .text_files import check_size, lines

_END = re.compile(r"^M  END.*\n?", re.MULTILINE)
_FIELD = re.compile(r"^>[^<\n]*<(.+)>", re.MULTILINE)
_COUNTS = re.compile(r"[ \d]{6}.*V[23]000\s*")
_NO_ATOMS = "\n\n\n  0  0  0  0  0  0  0  0  0  0999 V2000\nM  END\n"


def is_sd_file(path: Path) -> bool:
    quoted = False
    for number, line in enumerate(islice(lines(path), 1000), start=1):
        # A table may hold molfiles in its cells, which are then in quotes.
        if (_COUNTS.fullmatch(line) or line.startswith("M  END")) and (number == 4 or not quoted):
            return True
        quoted ^= line.count('"') % 2 == 1
    return False


def read_sd_file(path: Path, smiles: str | None) -> InputTable:
    """`smiles` names a field to read in place of the structures."""
    check_size(path, limits.SD_BYTES)
    names: dict[str, None] = {}
    count = 0
    distinct: set[str] = set()
    for count, (_, data) in enumerate(_records(path), start=1):
        own = dict.fromkeys(_FIELD.findall(data or ""))
        names |= own
        distinct.update(name for name, times in Counter(map(word, own)).items() if times > 1)
        limits.refuse_rows(path, count, "records")
        if len(names) > limits.COLUMNS:
            raise GraphshiftError(f"{path} is over the limit of {limits.COLUMNS:,} different fields.")
    # IC50 and ic50 are one column, unless a record has both.
    first = {word(name): name for name in reversed(names)}
    column_of = {name: name if word(name) in distinct else first[word(name)] for name in names}
    names = dict.fromkeys(column_of.values())
    taken = set(map(normalised, names))
    header = [*(f"record {name}" if name in taken else name for name in ("smiles", "title")), *names]
    position = 0 if smiles is None else find_column(header, smiles)

    def rows() -> Iterator[InputRow]:
        for place, (block, data) in enumerate(_records(path), start=1):
            fields = {column_of[name]: value for name, value in _fields(data or "").items()}
            cells = ["", block.partition("\n")[0].strip(), *(fields.get(name, "") for name in names)]
            fault = "bad structure: it has no line 'M  END'" if data is None else None
            if data and _END.search(data):
                fault = "two records run together: the line '$$$$' between them is missing"
            yield InputRow(place, cells, fault, None if position else block)

    return InputTable(path.name, "record", header, position, count, rows)


def _records(path: Path) -> Iterator[tuple[str, str | None]]:
    """Each record's structure, and the text of its fields if the structure is complete."""
    held: list[str] = []
    size = 0
    for number, line in enumerate(lines(path), start=1):
        if line.startswith("$$$$"):
            yield _divided(held)
            held, size = [], 0
            continue
        held.append(line.rstrip("\r\n"))
        if (size := size + len(line)) > limits.RECORD_LENGTH:
            raise GraphshiftError(
                f"{path}: the record at line {number} is over the limit of {limits.RECORD_LENGTH:,} characters."
            )
    if any(map(str.strip, held)):
        block, data = _divided(held)
        # A molfile has no closing line. After fields, its absence means that the last value may be cut short.
        if data and data.strip() and held[-1].strip():
            raise GraphshiftError(f"{path} is cut short: its last record doesn't end with a line '$$$$'.")
        yield block, data


def _divided(held: list[str]) -> tuple[str, str | None]:
    # Three lines stand above the counts. Joining or trimming files adds or drops blank ones.
    counts = next((at for at, line in enumerate(held[:10]) if _COUNTS.fullmatch(line)), 3)
    text = "\n".join([""] * (3 - counts) + held[max(0, counts - 3) :]) + "\n"
    end = _END.search(text)
    return (text[: end.end()], text[end.end() :]) if end else (text, None)


def _fields(data: str) -> dict[str, str]:
    """Read apart from the structure, so that a record with a bad one still shows its name.

    A repeated field has its values on separate lines. RDKit would keep only the last, so it is given other names.
    """
    keys: dict[str, list[str]] = {}

    def renamed(match: re.Match[str]) -> str:
        own = keys.setdefault(match[1], [])
        own.append(f"{match[1]}\x1f{len(own)}" if own else match[1])
        return f"{match[0][: match.start(1) - match.start()]}{own[-1]}>"

    supplier = Chem.SDMolSupplier()
    with rdBase.BlockLogs():
        supplier.SetData(f"{_NO_ATOMS}{_FIELD.sub(renamed, data)}\n$$$$\n")
        holder = next(supplier, None)
    if holder is None:
        return {}
    return {
        name: "\n".join(dict.fromkeys(holder.GetProp(key).strip() for key in own if holder.HasProp(key))).strip()
        for name, own in keys.items()
    }
