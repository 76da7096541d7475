import gzip
import math
import pickle

import numpy as np
import pytest
from skimage.segmentation import slic

from graphshift.datasets import GraphshiftError, load
from graphshift.datasets.builtin import mnist, superpixels
from graphshift.datasets.cache import store


def published_digit(number):
    centres = np.random.RandomState(number).uniform(0, 27, (60, 2)).astype(np.float32)
    return np.full((60, 1), number / 100, np.float32), centres, np.arange(60, dtype=np.int32)


@pytest.fixture
def published(places):
    folder = places["data"] / "MNIST-75sp"
    folder.mkdir()
    for part, count in (("train", 24), ("test", 40)):
        content = np.arange(count, dtype=np.int32) % 10, [published_digit(number) for number in range(count)]
        (folder / f"mnist_75sp_{part}.pkl").write_bytes(pickle.dumps(content, protocol=2))
    return folder


def test_published_pickles_become_dirs_graphs(published, places):
    dataset = load("mnist-75sp", **places)
    assert (dataset.provenance, len(dataset.train), len(dataset.val), len(dataset.test)) == ("official", 8, 2, 40)
    assert "64 items in place of the published 70,000" in dataset.source
    batch = dataset.train.batch([3])
    graphs, number = batch.graphs, round(100 * batch.graphs.x[0, 0].item())
    intensity, centres, _ = published_digit(number)
    assert batch.labels.tolist() == [number % 10]
    assert np.array_equal(graphs.x, np.hstack([intensity, intensity, intensity, centres / 28]))
    weights = {
        (i, j): math.exp(-math.dist(centres[i] / 28, centres[j] / 28) / (0.1 * math.pi) ** 2)
        for i in range(60)
        for j in range(60)
        if i != j
    }
    arcs = zip(graphs.src.tolist(), graphs.dst.tolist(), strict=True)
    found = dict(zip(arcs, graphs.edge_weight.tolist(), strict=True))
    assert found == pytest.approx({arc: weight for arc, weight in weights.items() if weight > 0.1})


def test_noise_is_drawn_per_test_node_and_channel(published, places):
    dataset = load("mnist-75sp", **places)
    x, digits = dataset.test.packed.x, [published_digit(number) for number in range(40)]
    noise = x[:, :3] - np.concatenate([digit[0] for digit in digits])
    assert np.cov(noise.T) == pytest.approx(0.4**2 * np.eye(3), abs=0.015)
    assert len(np.unique(noise)) > 0.99 * noise.size
    assert np.array_equal(x[:, 3:], np.concatenate([digit[1] for digit in digits]) / 28)
    assert (dataset.val.packed.x[:, 0] == dataset.val.packed.x[:, 2]).all()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (7, "pair of labels and superpixels"),
        (([1, 2, 3], [published_digit(0)] * 2), "3 labels for 2 digits"),
        (([1, 10], [published_digit(0)] * 2), "isn't a digit"),
        (([1, 2], [published_digit(0), (np.ones(3), np.ones(3))]), "digit 1 doesn't have"),
    ],
)
def test_a_foreign_pickle_is_named(published, places, content, cause):
    (published / "mnist_75sp_test.pkl").write_bytes(pickle.dumps(content))
    with pytest.raises(GraphshiftError, match=f"mnist_75sp_test.pkl.*{cause}"):
        load("mnist-75sp", **places)


def test_the_whole_split_has_dirs_sizes():
    train, val = mnist.train_and_val(60_000)
    assert (len(train), len(val), len({*train, *val})) == (20_000, 5000, 25_000)


def test_the_rebuild_shows_each_digits_ink(write_digits, places):
    write_digits()
    dataset = load("mnist-75sp", **places)
    assert (dataset.provenance, len(dataset.train), len(dataset.val), len(dataset.test)) == ("rebuilt", 4, 1, 3)
    for graph, label in dataset.train:
        x = graph.ndata["feat"].numpy()
        assert 30 < len(x) <= 75
        assert np.average(28 * x[:, 3:], axis=0, weights=x[:, 0]) == pytest.approx(
            [13.5, 2 * label.item() + 4.5], abs=1.5
        )
        assert abs(np.corrcoef(np.arange(len(x)), x[:, 3])[0, 1]) < 0.5


def test_workers_give_what_one_process_gives(write_digits, places, monkeypatch, tmp_path):
    write_digits()
    alone = load("mnist-75sp", **places)
    monkeypatch.setattr(mnist, "_DIGITS_PER_TASK", 3)
    monkeypatch.setattr(mnist, "cpu_count", lambda: 2)
    shared = load("mnist-75sp", places["data"], tmp_path / "other")
    assert store.fingerprint(shared.train, shared.val, shared.test) == store.fingerprint(
        alone.train, alone.val, alone.test
    )


def test_the_fingerprint_follows_source_and_recipe_alone(write_digits, places, monkeypatch, tmp_path, change_sources):
    write_digits()
    first = load("mnist-75sp", **places)
    monkeypatch.setattr(mnist, "SIGMA", mnist.SIGMA * (1 + 1e-6))
    elsewhere = load("mnist-75sp", places["data"], tmp_path / "other")
    assert not np.array_equal(elsewhere.train.packed.edge_weight, first.train.packed.edge_weight)
    assert elsewhere.fingerprint == first.fingerprint
    write_digits(brightness=254)
    dimmer = load("mnist-75sp", **places)
    change_sources(lambda spec: {"version": spec.version + 1})
    assert len({first.fingerprint, dimmer.fingerprint, load("mnist-75sp", **places).fingerprint}) == 3


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda content: content[:-20], "Compressed file ended"),
        (lambda content: gzip.compress(gzip.decompress(content)[:-20]), "cannot reshape"),
        (lambda content: gzip.compress(b"<html>no digits here</html>"), "isn't an idx file"),
    ],
)
def test_bad_digits_are_named(write_digits, places, spoil, cause):
    path = write_digits() / "t10k-images-idx3-ubyte.gz"
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(GraphshiftError, match=f"{path.name}.*{cause}"):
        load("mnist-75sp", **places)


def test_skipping_requests_gives_the_published_recipes_segments(real_data):
    digits = mnist._read_idx(real_data / "MNIST" / "raw" / "t10k-images-idx3-ubyte.gz", (28, 28))[:40]
    lowered = 0
    for image in digits.astype(np.float32) / 255:
        request = 95
        while len(np.unique(segments := slic(image, request, 0.25, channel_axis=None, start_label=0))) > 75:
            request -= 1
        lowered += request < 95
        assert np.array_equal(superpixels.segment(image), segments)
    assert lowered
