"""The two language models of the Graph-SST2 rebuild, which come with the optional extra `sst2`."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError

from ..cache.locations import expanded, variable
from ..errors import CannotWrite, GraphshiftError
from ..sources import raw_files
from ..sources.context import BuildContext
from ..sources.downloads import fetch
from . import specs

Text = tuple[str, ...]
Parser = Callable[[Sequence[Text]], list[list[int]]]
"""Gives each text's heads: for each word, the position of the word that it depends on."""
Encoder = Callable[[Sequence[Text]], np.ndarray]
"""Gives a row of WIDTH values for each word, through all the texts in order."""

SPACY_MODEL = "en_core_web_sm"
SPACY_RELEASE = "3.8."
SPACY_VARIABLE = "GRAPHSHIFT_SPACY_MODEL"
BERT = "google-bert/bert-base-uncased"
BERT_REVISION = "86b5e0934494bd15c9632b12f734a8a67f723594"
WIDTH = 768
_UNUSED_PIPES = ("tagger", "senter", "attribute_ruler", "lemmatizer", "ner")
_PIECES_PER_BATCH = 2048


def load_models(context: BuildContext) -> tuple[Parser, Encoder]:
    if missing := [package for package in ("spacy", "transformers") if find_spec(package) is None]:
        raise GraphshiftError(
            f"Rebuilding Graph-SST2 needs {' and '.join(missing)}. In graphshift's checkout, with its Python, run: "
            'pip install -e ".[sst2]"'
        )
    return partial(parse, _load_spacy(context)), partial(embed, *_load_bert(context.locations.offline))


def parse(nlp: Any, texts: Sequence[Text]) -> list[list[int]]:
    from spacy.tokens import Doc

    # With every sentence start given, the parser can't cut a text into several trees.
    docs = (Doc(nlp.vocab, list(text), sent_starts=[at == 0 for at in range(len(text))]) for text in texts)
    return [[word.head.i for word in doc] for doc in nlp.pipe(docs)]


def embed(tokenizer: Any, model: Callable[[torch.Tensor], torch.Tensor], texts: Sequence[Text]) -> np.ndarray:
    """A word's vector is the mean of its word pieces' vectors. `model` maps B x L pieces to B x L x WIDTH."""
    encodings = tokenizer.encode_batch([list(text) for text in texts], is_pretokenized=True)
    lengths = [len(encoding.ids) for encoding in encodings]
    vectors = {}
    # A batch holds texts of one length in pieces, so no work goes on padding.
    for length, alike in groupby(sorted(range(len(texts)), key=lengths.__getitem__), key=lengths.__getitem__):
        group, size = list(alike), max(_PIECES_PER_BATCH // length, 1)
        for start in range(0, len(group), size):
            batch = group[start : start + size]
            states = model(torch.tensor([encodings[at].ids for at in batch])).numpy()
            for at, pieces in zip(batch, states, strict=True):
                owners = np.array([-1 if word is None else word for word in encodings[at].word_ids])
                owns = (np.arange(len(texts[at]))[:, None] == owners).astype(np.float32)
                # A word of control characters has no pieces, and gets zeros.
                vectors[at] = owns @ pieces / owns.sum(axis=1, keepdims=True).clip(min=1)
    return np.concatenate([vectors[at] for at in range(len(texts))])


def _load_spacy(context: BuildContext) -> Any:
    import spacy

    model = variable(SPACY_VARIABLE) or (SPACY_MODEL if find_spec(SPACY_MODEL) else _download_spacy(context))
    if (folder := expanded(model)).is_dir():
        # An installed package keeps the model one level down.
        model = min((config.parent for config in folder.glob("*/config.cfg")), default=folder)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)
            nlp = spacy.load(model, exclude=_UNUSED_PIPES)
    except (OSError, ValueError) as error:
        raise GraphshiftError(f"Can't load the spaCy model '{model}': {error}") from error
    name, version = f"{nlp.meta['lang']}_{nlp.meta['name']}", nlp.meta["version"]
    if name != SPACY_MODEL or not version.startswith(SPACY_RELEASE):
        raise GraphshiftError(
            f"'{model}' is {name} {version}, but Graph-SST2's recipe is {SPACY_MODEL} {SPACY_RELEASE}x. Another parser "
            "would give other trees under the same fingerprint."
        )
    return nlp


def _download_spacy(context: BuildContext) -> Path:
    spec = specs.spacy_model()
    try:
        fetch(spec, context.locations, context.progress)
    except CannotWrite:
        raise
    except GraphshiftError as error:
        raise GraphshiftError(
            f"Rebuilding Graph-SST2 needs spaCy's {SPACY_MODEL}. {error} Install it with `python -m spacy download "
            f"{SPACY_MODEL}` or from conda-forge (spacy-model-{SPACY_MODEL}), or give its name or folder in "
            f"{SPACY_VARIABLE} or `data prepare --spacy-model`."
        ) from error
    return raw_files.download_folder(spec, context.locations) / spec.source


def _load_bert(offline: bool) -> tuple[Any, Callable[[torch.Tensor], torch.Tensor]]:
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer
    from transformers import BertModel
    from transformers.utils import logging

    try:
        # From here on the libraries see only a folder, so nothing else can go online.
        tokenizer_file, *_ = (
            hf_hub_download(BERT, file, revision=BERT_REVISION, local_files_only=offline)
            for file in ("tokenizer.json", "config.json", "model.safetensors")
        )
    except Exception as error:  # The hub's client raises its HTTP library's errors as they come.
        cause = "Downloads are off, and it isn't in Hugging Face's cache." if offline else f"{error}"
        raise GraphshiftError(
            f"Rebuilding Graph-SST2 needs {BERT}. {cause} With a network, `hf download {BERT} tokenizer.json "
            f"config.json model.safetensors --revision {BERT_REVISION}` puts it there."
        ) from error
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    # The file's pre-training heads go unused, which would fill the screen with warnings.
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        model = BertModel.from_pretrained(Path(tokenizer_file).parent, add_pooling_layer=False, local_files_only=True)
    except (OSError, ValueError, SafetensorError) as error:
        raise GraphshiftError(f"Can't load {BERT} from {Path(tokenizer_file).parent}: {error}") from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
    for layer in model.modules():
        if isinstance(layer, torch.nn.Linear):
            layer.forward = partial(_linear, layer.weight.detach().numpy().T, layer.bias.detach().numpy())  # type: ignore[method-assign]
    return Tokenizer.from_file(tokenizer_file), partial(_last_layer, model.eval())


def _linear(weight: np.ndarray, bias: np.ndarray, x: torch.Tensor) -> torch.Tensor:
    """These products are nearly all of BERT's cost, and on AMD processors NumPy's BLAS is far faster than torch's."""
    product = x.reshape(-1, x.shape[-1]).numpy() @ weight
    product += bias
    return torch.from_numpy(product).reshape(*x.shape[:-1], -1)


@torch.no_grad()
def _last_layer(model: Any, pieces: torch.Tensor) -> torch.Tensor:
    if pieces.shape[1] > model.config.max_position_embeddings:
        raise GraphshiftError(f"A text has {pieces.shape[1]} word pieces, which is more than BERT can read.")
    # The cores go to NumPy's threads, which torch's idle ones would only spin against.
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        return model(pieces).last_hidden_state
    finally:
        torch.set_num_threads(threads)
