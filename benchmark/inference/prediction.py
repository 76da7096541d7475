"""A saved model applied to new molecules or graphs."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from rdkit import Chem

from ...datasets import GraphshiftError
from ...datasets.cache.locations import expanded
from ...datasets.core.dgl_import import dgl
from ...datasets.core.packed import Packed
from ...datasets.core.split import to_graphs
from ...datasets.importing.readers.dgl_graphs import is_graph_file, load_graph_file
from ...datasets.importing.readers.smiles import parse
from ...datasets.importing.unlabelled import UnlabelledGraphs, from_graphs, from_table
from ...datasets.user_code.faults import describe_error
from ...methods.base import Method
from ..escaping import csv_text
from ..storage.atomic import write_atomically
from .model_file import Description, load_model

_NODES_AT_ONCE = 5_000


def predict(
    model: str | Path,
    inputs: str | Path | Iterable[Any],
    out: str | Path | None = None,
    *,
    smiles: str | None = None,
    method: str | None = None,
    backbone: str | Path | Sequence[str | Path] = (),
    progress: bool = False,
) -> pd.DataFrame:
    """One row for each row of `inputs`: a table of molecules, a `dgl.save_graphs` file, or a list of DGLGraphs.

    A row that can't be scored says why under "problem". `out` gets the result as CSV. `smiles` names the column of
    molecules, and `method` and `backbone` say where the code of a plug-in and of a backbone of your own is.
    """
    model = expanded(model)
    if isinstance(inputs, dgl.DGLGraph):
        inputs = dgl.unbatch(inputs)
    inputs = expanded(inputs) if isinstance(inputs, str | Path) else list(inputs)
    if out is not None:
        out = expanded(out)
        _check_target(out, [each for each in (model, inputs) if isinstance(each, Path)])
    backbones = [backbone] if isinstance(backbone, str | Path) else backbone
    network, description = load_model(model, method, [str(each) for each in backbones])
    frame = _score(network, description, _read(inputs, description, smiles, progress))
    if out is not None:
        write_atomically(out, to_csv(frame).encode())
    return frame


def to_csv(frame: pd.DataFrame) -> str:
    text = io.StringIO()
    for row in (frame.columns, *frame.itertuples(index=False, name=None)):
        csv.writer(text).writerow(csv_text(cell) if isinstance(cell, str) else _number(cell) for cell in row)
    return text.getvalue()


def _number(value: float) -> str:
    return "" if pd.isna(value) else f"{value:.7g}"


def _check_target(out: Path, inputs: list[Path]) -> None:
    # The result is renamed into place, which would put a file where a pipe or a device was.
    if out.exists() and not out.is_file():
        raise GraphshiftError(f"{out} isn't an ordinary file. Give --out the name of a CSV file.")
    if out.exists() and any(each.exists() and out.samefile(each) for each in inputs):
        raise GraphshiftError(f"{out} is one of the inputs. Give --out another file.")


def _read(inputs: Path | list[Any], description: Description, smiles: str | None, progress: bool) -> UnlabelledGraphs:
    if isinstance(inputs, Path) and not is_graph_file(inputs):
        if description.featuriser is None:
            raise GraphshiftError(
                f"The model was trained on {description.dataset}, whose graphs weren't made from SMILES, and {inputs} "
                "is not a file from dgl.save_graphs."
            )
        return from_table(inputs, smiles, description.featuriser, progress)
    graphs, columns = load_graph_file(inputs) if isinstance(inputs, Path) else (inputs, {})
    return from_graphs(graphs, columns, description.task.features, description.edge_weights)


def _score(network: Method, description: Description, new: UnlabelledGraphs) -> pd.DataFrame:
    chances = [f"p_{name}" for name in description.class_names]
    results: dict[int, dict[str, Any]] = {place: {"problem": fault} for place, fault in new.faults.items()}
    good = [place for place in new.rows if place not in new.faults]
    outputs = _outputs(network, new.packed, description.task.features.symmetric) if new.packed else ()
    for place, (probabilities, edges) in zip(good, outputs, strict=True):
        if not np.isfinite(probabilities).all():
            results[place] = {"problem": "the model's output is not finite"}
            continue
        result = results[place] = dict(zip(chances, probabilities.tolist(), strict=True))
        result["prediction"] = description.class_names[probabilities.argmax()]
        if edges is not None:
            result["chosen_edges"] = json.dumps(edges, separators=(",", ":"))
            if new.smiles is not None:
                result["chosen_smiles"] = _fragment(new.rows[place][new.smiles], edges)
    chosen = [name for name in ("chosen_edges", "chosen_smiles") if any(name in each for each in results.values())]
    blank = {"prediction": "", **dict.fromkeys(chances, np.nan), **dict.fromkeys(chosen, ""), "problem": ""}
    rows = [[place, *cells, *(blank | results[place]).values()] for place, cells in new.rows.items()]
    return pd.DataFrame(rows, columns=[new.unit, *_renamed(new.header, {new.unit, *blank}), *blank])


def _renamed(header: list[str], taken: set[str]) -> Iterator[str]:
    """The input's headings, changed only where a name is in use."""
    for position, name in enumerate(header, start=1):
        name = name or f"column {position}"
        while name in taken:
            name = f"input_{name}"
        taken.add(name)
        yield name


def _outputs(network: Method, packed: Packed, symmetric: bool) -> Iterator[tuple[np.ndarray, list[list[int]] | None]]:
    """Each graph's class probabilities, and the edges that the method chose if it chooses any."""
    starts = np.flatnonzero(np.diff(packed.node_ptr[:-1] // _NODES_AT_ONCE)) + 1
    for positions in np.split(np.arange(len(packed)), starts):
        part = packed.take(positions)
        try:
            with torch.no_grad():
                prediction = network(to_graphs(part))
        except (Exception, SystemExit) as error:
            raise GraphshiftError(f"The model failed on this input.\n{describe_error(error)}") from None
        chosen = prediction.edge_chosen
        if chosen is None and prediction.edge_scores is not None:
            chosen = prediction.edge_scores >= 0.5
        ends = np.stack([part.src, part.dst], axis=1)
        for graph, probabilities in enumerate(prediction.logits.double().softmax(1).numpy()):
            if chosen is None:
                yield probabilities, None
                continue
            arcs = slice(*part.edge_ptr[graph : graph + 2])
            edges = ends[arcs][chosen[arcs].bool().numpy()]
            yield probabilities, np.unique(np.sort(edges) if symmetric else edges, axis=0).tolist()


def _fragment(smiles: str, edges: list[list[int]]) -> str:
    if not edges:
        return ""
    molecule = parse(smiles)
    bonds = [molecule.GetBondBetweenAtoms(*edge).GetIdx() for edge in edges]
    return Chem.MolFragmentToSmiles(molecule, sorted({atom for edge in edges for atom in edge}), bonds)
