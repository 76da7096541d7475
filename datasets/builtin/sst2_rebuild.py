"""Graph-SST2 rebuilt from the SST-2 text: a dependency tree per text, and a BERT vector per word."""

from collections.abc import Sequence
from pathlib import Path
from zipfile import BadZipFile

import msgspec
import numpy as np

from ..core.dataset import Dataset, Features
from ..core.packed import both_ways, pack
from ..core.split import Split
from ..errors import writing
from ..sources import raw_files
from ..sources.context import BuildContext
from . import language_models
from .language_models import WIDTH, Text
from .sst2 import CLASSES, degree_split

TEXTS_PER_CHUNK = 512
MOST_WORDS = 200
_PUBLISHED_TEXTS = 68_221


def rebuild(context: BuildContext) -> Dataset:
    rows = [row for path in context.files for row in read_texts(path)]
    words, labels = np.array([(len(text), label) for text, label in rows]).T
    parts = length_split(words, context.files[0].parent)
    heads, x = _analyse(context, [rows[at][0] for at in np.concatenate(parts)])
    cuts = np.cumsum([words[part].sum() for part in parts])[:-1]
    pieces = zip(parts, np.split(heads, cuts), np.split(x, cuts), strict=True)
    splits = [_trees(words[part], part_heads, part_x, labels[part]) for part, part_heads, part_x in pieces]
    for split, part in zip(splits, parts, strict=True):
        split.texts = [" ".join(rows[at][0]) for at in part]
    identity, counted = [msgspec.json.encode(rows)], (len(rows), _PUBLISHED_TEXTS)
    return context.dataset(splits, Features(WIDTH), CLASSES, identity=identity, counted=counted)


def length_split(words: np.ndarray, origin: Path) -> list[np.ndarray]:
    """DIR's split, from each text's number of words. That decides a tree's size, so nothing has to be parsed."""
    return degree_split(words, 2 * (words - 1), origin)


def read_texts(path: Path) -> list[tuple[Text, int]]:
    """The words and the label of each row of a GLUE file."""
    texts = []
    with raw_files.reading(path), path.open(encoding="utf-8-sig") as file:
        # GLUE quotes nothing, so a tab always ends a cell.
        lines = ((number, line) for number, line in enumerate(file, 1) if line.strip())
        if next(lines, (0, ""))[1].lower().split() != ["sentence", "label"]:
            raise ValueError("it doesn't start with GLUE's header: sentence, a tab, label")
        for number, line in lines:
            row = [cell.strip() for cell in line.strip().split("\t")]
            if len(row) != 2 or row[1] not in ("0", "1"):
                raise ValueError(f"line {number} isn't a text, a tab and a label of 0 or 1")
            text = tuple(row[0].split())
            if len(text) > MOST_WORDS:
                raise ValueError(f"line {number} has {len(text)} words, and the limit is {MOST_WORDS}")
            texts.append((text, int(row[1])))
        if not texts:
            raise ValueError("it holds no text")
    return texts


def _analyse(context: BuildContext, texts: Sequence[Text]) -> tuple[np.ndarray, np.ndarray]:
    """Every word's head within its text, and its vector. Each chunk is saved, so an interrupted build goes on."""
    lengths = np.array([len(text) for text in texts])
    starts = np.cumsum(lengths) - lengths
    heads, x = np.empty(lengths.sum(), np.int16), np.empty((lengths.sum(), WIDTH), np.float16)
    # Texts of like length share a chunk, and so BERT's batches need no padding.
    chunks = np.split(np.argsort(lengths, kind="stable"), range(TEXTS_PER_CHUNK, len(texts), TEXTS_PER_CHUNK))
    # Mixed, the chunks cost about the same over any stretch, which keeps the estimate of the time left true.
    numbers = np.random.RandomState(0).permutation(len(chunks)).tolist()
    parse, embed = language_models.load_models(context)
    with writing(context.scratch):
        context.scratch.mkdir(exist_ok=True)
    for number in context.track(numbers, "parsing and embedding texts"):
        path = context.scratch / f"{TEXTS_PER_CHUNK}-{number}.npz"
        if (done := _saved(path)) is None:
            chunk = [texts[at] for at in chunks[number]]
            done = np.concatenate([_one_tree(tree) for tree in parse(chunk)]), embed(chunk).astype(np.float16)
            with writing(context.scratch):
                np.savez(path, heads=done[0], x=done[1])
        rows = np.concatenate([starts[at] + np.arange(lengths[at]) for at in chunks[number]])
        heads[rows], x[rows] = done
    return heads, x


def _saved(path: Path) -> tuple[np.ndarray, np.ndarray] | None:
    """A chunk from an earlier try. One that was cut off fails the zip format's own checks, and is done again."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as chunk:
            return chunk["heads"], chunk["x"]
    except (FileNotFoundError, BadZipFile, EOFError, KeyError, ValueError):
        return None


def _one_tree(heads: Sequence[int]) -> np.ndarray:
    """A root is its own head. Should the parser leave several, the later ones hang from the first."""
    tree = np.array(heads, np.int16)
    roots = np.flatnonzero(tree == np.arange(len(tree)))
    tree[roots] = roots[0]
    return tree


def _trees(words: np.ndarray, heads: np.ndarray, x: np.ndarray, labels: np.ndarray) -> Split:
    position = np.arange(len(heads)) - (np.cumsum(words) - words).repeat(words)
    src, dst = both_ways(np.column_stack([heads, position])[heads != position]).T
    return Split(pack(x, src, dst, words, 2 * (words - 1)), labels)
