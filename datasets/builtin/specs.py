"""Every built-in dataset's sources, the most official first: their files, checksums and addresses."""

import tomllib
from dataclasses import replace
from functools import cache
from importlib.resources import files

from .. import builtin
from ..sources.spec import Download, SourceSpec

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


def spacy_model() -> SourceSpec:
    """The parser of the Graph-SST2 rebuild. Its makers publish it as a wheel, of which only data files are taken."""
    model = "en_core_web_sm-3.8.0"
    wheel = f"{model}-py3-none-any.whl"
    return SourceSpec(
        "spacy-model",
        "official",
        model,
        files=tuple(_checksums("spacy-model")),
        checksums=_checksums("spacy-model"),
        downloads=(Download(f"{_SPACY_RELEASES}/{model}/{wheel}", wheel),),
    )


def generated(name: str) -> tuple[SourceSpec, ...]:
    return (SourceSpec("generated", "rebuilt", "generated, seed 0", lambda context: builtin.motifs.build(context)),)


def drugood(name: str) -> tuple[SourceSpec, ...]:
    file = f"lbap_core_{name.replace('-', '_')}.json"
    official = SourceSpec(
        "drugood-chembl30",
        "official",
        "ChEMBL 30",
        lambda context: builtin.drugood.build(context),
        version=2,
        still_served=(1,),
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


def ki_standin(name: str) -> tuple[SourceSpec, ...]:
    spec = SourceSpec(
        "chembl32-ki",
        "stand-in",
        "ChEMBL 32 Ki records",
        lambda context: builtin.ki_standin.build(context),
        version=2,
        still_served=(1,),
        folders=("ChEMBL32-Ki",),
        files=tuple(sorted(_checksums("chembl32-ki"))),
        checksums=_checksums("chembl32-ki"),
        downloads=(Download(_KI_ZIP, "overlapping_assays.zip"),),
    )
    return spec, replace(_unrecognised(spec), provenance="stand-in")


def molhiv(name: str) -> tuple[SourceSpec, ...]:
    spec = SourceSpec(
        "molhiv-v1",
        "official",
        "OGB release v1",
        lambda context: builtin.molhiv.build(context),
        folders=("ogbg_molhiv", "hiv"),
        files=tuple(_checksums("molhiv-v1")),
        checksums=_checksums("molhiv-v1"),
        downloads=(Download(_HIV_ZIP, "hiv.zip"),),
    )
    return spec, _unrecognised(spec)


def mnist(name: str) -> tuple[SourceSpec, ...]:
    published = SourceSpec(
        "mnist-75sp",
        "official",
        "Knyazev et al.'s superpixels",
        lambda context: builtin.mnist.build_published(context),
        folders=("MNIST-75sp", "MNISTSP/raw"),
        files=("mnist_75sp_train.pkl", "mnist_75sp_test.pkl"),
        page=f"{_DRIVE}/1Prc-n9Nr8-5z-xphdRScftKKIxU4Olzh",
    )
    rebuilt = SourceSpec(
        "mnist-digits",
        "rebuilt",
        "SLIC superpixels of the MNIST digits",
        lambda context: builtin.mnist.rebuild(context),
        folders=("MNIST/raw", "MNIST"),
        files=tuple(_MNIST_MD5),
        downloads=tuple(Download(f"{_MNIST}/{file}", file, f"md5:{md5}") for file, md5 in _MNIST_MD5.items()),
    )
    return published, rebuilt


def sst2(name: str) -> tuple[SourceSpec, ...]:
    published = SourceSpec(
        "graph-sst2",
        "official",
        "DIG's files",
        lambda context: builtin.sst2.build_published(context),
        folders=("Graph-SST2/raw", "Graph-SST2", "Graph_SST2/raw"),
        files=tuple(f"Graph[-_]SST2_{suffix}" for suffix in _DIG_SUFFIXES),
        page=f"{_DRIVE}/1dt0aGMBvCEUYzaG00TYu1D03GPO7305z (Graph-SST2.zip)",
    )
    rebuilt = SourceSpec(
        "sst2-text",
        "rebuilt",
        "SST-2 text with spaCy parses and BERT vectors",
        lambda context: builtin.sst2_rebuild.rebuild(context),
        folders=("SST-2",),
        files=("train.tsv", "dev.tsv"),
        downloads=(Download(_SST2_ZIP, "SST-2.zip", "md5:9f81648d4199384278b86e315dac217c"),),
    )
    return published, rebuilt


def _unrecognised(spec: SourceSpec) -> SourceSpec:
    """For files that have a known release's names but not its checksums, such as a user's own run of a curator."""
    source = "files of no known release"
    return replace(
        spec, key="unrecognised", provenance="another release", source=source, checksums={}, downloads=(), page=""
    )


@cache
def _checksums(key: str) -> dict[str, str]:
    return tomllib.loads((files(__package__) / "checksums.toml").read_text(encoding="utf-8"))[key]
