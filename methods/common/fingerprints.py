"""A row of counts for each graph, which a forest can read."""

from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np
from pandas.util import hash_array
from rdkit import Chem, rdBase
from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator
from rdkit.Chem.rdMolDescriptors import GetMACCSKeysFingerprint
from scipy import sparse

from ...datasets import Graphs, GraphshiftError

_MACCS_KEYS = 167
_REMEMBERED = 2**16
"""Molecules whose fingerprints are kept, since every trial and seed of a dataset reads the same ones."""
_generator = cache(GetMorganGenerator)


def of_molecules(smiles: Sequence[str] | None, radius: int, bits: int, maccs: bool = False) -> sparse.csr_matrix:
    """Morgan counts (Rogers and Hahn 2010), hashed into `bits` columns, and with `maccs` the MACCS keys after them."""
    if smiles is None:
        raise GraphshiftError("This forest reads molecules, and these graphs come without SMILES.")
    with rdBase.BlockLogs():
        parts = [(_morgan(each, radius, bits), _maccs_keys(each) if maccs else b"") for each in smiles]
    rows = [dict(morgan.tolist()) | {bits + key: 1 for key in keys} for morgan, keys in parts]
    counts, columns = [n for row in rows for n in row.values()], [column for row in rows for column in row]
    shape = len(rows), bits + maccs * _MACCS_KEYS
    return sparse.csr_matrix((counts, columns, np.cumsum([0, *map(len, rows)])), shape, np.float32)


@lru_cache(_REMEMBERED)
def _morgan(smiles: str, radius: int, bits: int) -> np.ndarray:
    """Pairs of a column and its count."""
    counts = _generator(radius=radius, fpSize=bits).GetCountFingerprint(_molecule(smiles))
    return np.array(list(counts.GetNonzeroElements().items()), np.int32)


@lru_cache(_REMEMBERED)
def _maccs_keys(smiles: str) -> bytes:
    return bytes(list(GetMACCSKeysFingerprint(_molecule(smiles)).GetOnBits()))


@lru_cache(1)  # The two fingerprints of a molecule are made one after the other.
def _molecule(smiles: str) -> Chem.Mol:
    if (molecule := Chem.MolFromSmiles(smiles)) is not None:
        return molecule
    # Molhiv has a few metal complexes whose valences RDKit no longer allows.
    if (molecule := Chem.MolFromSmiles(smiles, sanitize=False)) is None:
        raise GraphshiftError(f"{smiles[:200]!r} is not a SMILES string.")
    Chem.SanitizeMol(molecule, Chem.SANITIZE_ALL ^ Chem.SANITIZE_PROPERTIES)
    return molecule


def of_subtrees(graphs: Graphs, discrete: np.ndarray, radius: int, bits: int) -> sparse.csr_matrix:
    """Counts of Weisfeiler-Lehman subtrees (Shervashidze et al. 2011) of heights 0 to `radius`, in `bits` columns.

    The node features that `discrete` flags give a node its first label. The means of the others follow the counts.
    Arcs count in both directions, and their features aren't read.
    """
    graphs = graphs.to("cpu")
    x, owner = graphs.x.numpy()[:, : len(discrete)], graphs.node_graph.numpy()
    arcs = np.stack([graphs.src.numpy(), graphs.dst.numpy()])
    src, dst = np.concatenate([arcs, arcs[::-1]], axis=1)
    # Products and sums of unsigned integers wrap around, as a hash needs.
    weights = hash_array(np.arange(1, 1 + discrete.sum())) | np.uint64(1)
    labels = [hash_array(x[:, discrete].astype(np.int64).view(np.uint64) @ weights + np.uint64(1))]
    for _ in range(radius):
        joined = labels[-1].copy()
        np.add.at(joined, dst, hash_array(labels[-1])[src])
        labels.append(hash_array(joined))
    places = np.tile(owner, len(labels)), (np.concatenate(labels) % np.uint64(bits)).astype(np.int64)
    counts = sparse.csr_matrix((np.ones(len(places[0])), places), (graphs.num_graphs, bits))
    shares = 1 / np.bincount(owner)[owner], (owner, np.arange(len(x)))
    means = sparse.csr_matrix(shares, (graphs.num_graphs, len(x))) @ x[:, ~discrete].astype(np.float64)
    return sparse.hstack([counts, sparse.csr_matrix(means)], "csr", np.float32)
