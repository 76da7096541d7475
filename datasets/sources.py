"""Every built-in dataset's sources: their files, checksums and addresses. Importing this is cheap."""

import tomllib
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from importlib.resources import files

from .catalog import FAMILY_OF
from .recipe import Download, Recipe

_DRIVE = "https://drive.google.com/drive/folders"
_DRUGOOD_ZIP = "https://drive.usercontent.google.com/download?id=1WRxT7zZ0zlvE8AW3mI_HDUPIpiRCkang&confirm=t"
_MOLEOOD = "https://raw.githubusercontent.com/yangnianzu0515/MoleOOD/5bf49ab3d34779d0dfbeee1261b16b7888650e21"
_KI_ZIP = "https://github.com/rinikerlab/overlapping_assays/archive/ad82d12bdc5a10b20e5a294c6be4478221339ac7.zip"
_HIV_ZIP = "http://snap.stanford.edu/ogb/data/graphproppred/csv_mol_download/hiv.zip"
_SST2_ZIP = "https://dl.fbaipublicfiles.com/glue/data/SST-2.zip"
_SPACY_RELEASES = "https://github.com/explosion/spacy-models/releases/download"
_MNIST = "https://ossci-datasets.s3.amazonaws.com/mnist"
_MNIST_MD5 = {
    "train-images-idx3-ubyte.gz": "f68b3c2dcbeaaa9fbdd348bbdeb94873",
    "train-labels-idx1-ubyte.gz": "d53e105ee54ea40749a09fcbcd1e9432",
    "t10k-images-idx3-ubyte.gz": "9fb629c4189551a2d022fa330f9573f3",
    "t10k-labels-idx1-ubyte.gz": "ec29112dd5afa0611ce80d1b7f02629c",
}
_DIG_SUFFIXES = ("node_features.pkl", "node_indicator.txt", "edge_index.txt", "graph_labels.txt")


def recipes(name: str) -> tuple[Recipe, ...]:
    """A built-in dataset's sources, the most official first."""
    return _BY_FAMILY[FAMILY_OF[name].name.removesuffix("-symmetric")](name)


def spacy_model() -> Recipe:
    """The parser of the Graph-SST2 rebuild. Its makers publish it as a wheel, of which only data files are taken."""
    model = "en_core_web_sm-3.8.0"
    wheel = f"{model}-py3-none-any.whl"
    return Recipe(
        "spacy-model",
        "official",
        model,
        builder="",
        files=tuple(_checksums("spacy-model")),
        checksums=_checksums("spacy-model"),
        downloads=(Download(f"{_SPACY_RELEASES}/{model}/{wheel}", wheel),),
    )


def _generated(name: str) -> tuple[Recipe, ...]:
    return (Recipe("generated", "rebuilt", "generated, seed 0", f"motifs:build_{name.split('-')[0]}"),)


def _drugood(name: str) -> tuple[Recipe, ...]:
    file = f"lbap_core_{name.replace('-', '_')}.json"
    official = Recipe(
        "drugood-chembl30",
        "official",
        "ChEMBL 30",
        "drugood:build",
        folders=("DrugOOD", "drugood_all"),
        files=(file,),
        checksums=_checksums("drugood-chembl30"),
        downloads=(Download(_DRUGOOD_ZIP, "drugood_all.zip"),),
        page=f"{_DRIVE}/19EAVkhJg0AgMx7X-bXGOhD4ENLfxJMWC (drugood_all.zip)",
    )
    if file not in _checksums("drugood-chembl29"):
        return official, _unrecognised(official)
    earlier = replace(
        official,
        key="drugood-chembl29",
        provenance="another release",
        source="ChEMBL 29",
        checksums=_checksums("drugood-chembl29"),
        downloads=(Download(f"{_MOLEOOD}/DrugOOD/data/ec50/{file}", file),),
        page="",
    )
    return official, earlier, _unrecognised(official)


def _ki_standin(name: str) -> tuple[Recipe, ...]:
    recipe = Recipe(
        "chembl32-ki",
        "stand-in",
        "ChEMBL 32 Ki records",
        "ki_standin:build",
        folders=("ChEMBL32-Ki",),
        files=tuple(sorted(_checksums("chembl32-ki"))),
        checksums=_checksums("chembl32-ki"),
        downloads=(Download(_KI_ZIP, "overlapping_assays.zip"),),
    )
    return recipe, replace(_unrecognised(recipe), provenance="stand-in")


def _molhiv(name: str) -> tuple[Recipe, ...]:
    recipe = Recipe(
        "molhiv-v1",
        "official",
        "OGB release v1",
        "molhiv:build",
        folders=("ogbg_molhiv", "hiv"),
        files=tuple(_checksums("molhiv-v1")),
        checksums=_checksums("molhiv-v1"),
        downloads=(Download(_HIV_ZIP, "hiv.zip"),),
    )
    return recipe, _unrecognised(recipe)


def _mnist(name: str) -> tuple[Recipe, ...]:
    published = Recipe(
        "mnist-75sp",
        "official",
        "Knyazev et al.'s superpixels",
        "mnist:build_published",
        folders=("MNIST-75sp", "MNISTSP/raw"),
        files=("mnist_75sp_train.pkl", "mnist_75sp_test.pkl"),
        page=f"{_DRIVE}/1Prc-n9Nr8-5z-xphdRScftKKIxU4Olzh",
    )
    rebuilt = Recipe(
        "mnist-digits",
        "rebuilt",
        "SLIC superpixels of the MNIST digits",
        "mnist:rebuild",
        folders=("MNIST/raw", "MNIST"),
        files=tuple(_MNIST_MD5),
        downloads=tuple(Download(f"{_MNIST}/{file}", file, f"md5:{md5}") for file, md5 in _MNIST_MD5.items()),
    )
    return published, rebuilt


def _sst2(name: str) -> tuple[Recipe, ...]:
    published = Recipe(
        "graph-sst2",
        "official",
        "DIG's files",
        "sst2:build_published",
        folders=("Graph-SST2/raw", "Graph-SST2", "Graph_SST2/raw"),
        files=tuple(f"Graph[-_]SST2_{suffix}" for suffix in _DIG_SUFFIXES),
        page=f"{_DRIVE}/1dt0aGMBvCEUYzaG00TYu1D03GPO7305z (Graph-SST2.zip)",
    )
    rebuilt = Recipe(
        "sst2-text",
        "rebuilt",
        "SST-2 text with spaCy parses and BERT vectors",
        "sst2_rebuild:rebuild",
        folders=("SST-2",),
        files=("train.tsv", "dev.tsv"),
        downloads=(Download(_SST2_ZIP, "SST-2.zip", "md5:9f81648d4199384278b86e315dac217c"),),
    )
    return published, rebuilt


def _unrecognised(recipe: Recipe) -> Recipe:
    """For files that have a known release's names but not its checksums, such as a user's own run of a curator."""
    return Recipe(
        "unrecognised",
        "another release",
        "files of no known release",
        recipe.builder,
        recipe.version,
        recipe.folders,
        recipe.files,
    )


@cache
def _checksums(key: str) -> dict[str, str]:
    return tomllib.loads((files(__package__) / "checksums.toml").read_text(encoding="utf-8"))[key]


_BY_FAMILY: dict[str, Callable[[str], tuple[Recipe, ...]]] = {
    "tpg": _generated,
    "spmotif": _generated,
    "ec50": _drugood,
    "ki": _drugood,
    "ki-standin": _ki_standin,
    "molhiv": _molhiv,
    "mnist-75sp": _mnist,
    "graph-sst2": _sst2,
}
