import random

import dgl
import networkx as nx
import torch


def houses():
    """Is a ring or a house attached to the tree? The trees are small in training, and large in the test split."""
    return {
        "train": examples(600, sizes=range(5, 15)),
        "val": examples(200, sizes=range(15, 25)),
        "test": examples(200, sizes=range(40, 60)),
        "id_val": examples(200, sizes=range(5, 15)),
        "id_test": examples(200, sizes=range(5, 15)),
    }


def examples(count, sizes):
    for _ in range(count):
        label, size = random.randrange(2), random.choice(sizes)
        shape = nx.disjoint_union(nx.barabasi_albert_graph(size, 1), nx.house_graph() if label else nx.cycle_graph(5))
        shape.add_edge(random.randrange(size), size)
        graph = dgl.from_networkx(shape)
        graph.ndata["feat"] = torch.rand(graph.num_nodes(), 4)
        yield graph, label, size  # Each size is one environment.
