"""How many of Graph-SST2's validation and test texts occur word for word inside a training text.

It reads SST-2/train.tsv and SST-2/dev.tsv from the data folder, and needs no parser and no BERT.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from graphshift.datasets.builtin.language_models import Text
from graphshift.datasets.builtin.sst2_rebuild import length_split, read_texts
from graphshift.datasets.cache.locations import Locations


def contained(texts: Sequence[Text], train: Sequence[Text]) -> int:
    """How many of the texts are a run of neighbouring words in one training text. Repeated texts each count."""
    unseen, lengths = set(texts), {len(text) for text in texts}
    for text in train:
        unseen.difference_update(text[at : at + length] for length in lengths for at in range(len(text) - length + 1))
    return sum(text not in unseen for text in texts)


def overlap(folder: Path) -> dict[str, tuple[int, int]]:
    """For each split but the training one, its number of contained texts and its size."""
    texts = [text for name in ("train.tsv", "dev.tsv") for text, _ in read_texts(folder / name)]
    parts = length_split(np.array([len(text) for text in texts]), folder)
    train, val, test = ([texts[at] for at in part] for part in parts)
    return {name: (contained(split, train), len(split)) for name, split in (("validation", val), ("test", test))}


if __name__ == "__main__":
    for name, (found, total) in overlap(Locations.resolve().data / "SST-2").items():
        print(f"{found:,} of the {total:,} {name} texts ({found / total:.1%}) occur inside a training text")
