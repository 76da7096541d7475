"""A backbone's pass as one autograd node."""

import gc
import weakref

import pytest
import torch
from torch.nn.modules.module import register_module_forward_hook
from torch.testing import assert_close

from graphshift.datasets import Features
from graphshift.methods.nn import GNN, Backbone
from graphshift.methods.nn.layers import GINLayer
from graphshift.methods.nn.ops.dispatch import plain_only

FEATURES = Features(3, 2)


def network(kind="gin"):
    return GNN(Backbone(kind, 3, 8, virtual_node=True), FEATURES, extra_features=2, added_edges=True)


@pytest.fixture
def arguments(batch):
    graphs = batch.graphs
    return (
        graphs,
        torch.rand(graphs.num_edges).requires_grad_(),
        None,
        torch.randn(graphs.num_nodes, 2).requires_grad_(),
    )


def is_one_node(out):
    nodes, todo = set(), [out.grad_fn]
    while todo:
        nodes.add(node := todo.pop())
        todo += [each for each, _ in node.next_functions if each is not None and each not in nodes]
    return sum("Compiled" in node.name() for node in nodes) == 1


def test_a_pass_is_one_node(arguments):
    assert is_one_node(network()(*arguments))


@pytest.mark.parametrize("kind", ["gin", "leconv", "graphconv", "arma"])
def test_first_and_second_derivatives_equal_the_plain_paths(arguments, kind):
    gnn, seed = network(kind), torch.randn(arguments[0].num_nodes, 8)
    sources = [arguments[1], arguments[3], *gnn.parameters()]

    def results():
        out = (gnn(*arguments) * seed).mean()
        (slope,) = torch.autograd.grad(out, arguments[1], create_graph=True)
        first = torch.autograd.grad(out, sources, retain_graph=True)
        return out, first, torch.autograd.grad(slope.square().sum(), sources, materialize_grads=True)

    found = results()
    with plain_only():
        assert_close(found, results(), rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize(
    "register",
    [
        lambda layer, seen: layer.register_forward_hook(lambda module, inputs, out: seen.append(out)),
        lambda layer, seen: layer.register_forward_pre_hook(lambda module, inputs: seen.append(inputs[0])),
        lambda layer, seen: layer.register_full_backward_hook(lambda module, inputs, out: seen.append(out[0])),
        lambda layer, seen: layer.register_full_backward_pre_hook(lambda module, out: seen.append(out[0])),
        lambda layer, seen: register_module_forward_hook(lambda module, inputs, out: seen.append(out)),
    ],
)
def test_hooks_see_tensors(arguments, register):
    gnn, seen = network(), []
    with register(gnn.layers[1].hidden, seen):
        gnn(*arguments).square().sum().backward()
    assert seen and all(isinstance(each, torch.Tensor) for each in seen)


def test_a_users_module_or_function_among_the_layers_sees_tensors(arguments):
    first, second = network(), network()
    first.layers[1].hidden = torch.nn.Linear(8, 16)
    second.layers[1].hidden.forward = lambda x: x.repeat(1, 2)
    assert not any(is_one_node(gnn(*arguments)) for gnn in (first, second))


def test_a_mask_of_another_type_takes_the_plain_path_from_there(arguments):
    gnn, (graphs, mask, _, extra) = network(), arguments
    outs = [gnn(graphs, each, None, extra) for each in (mask > 0.5, (mask > 0.5).float())]
    assert_close(*((out, torch.autograd.grad(out[0].sum(), extra)) for out in outs), rtol=1e-3, atol=1e-4)


def test_a_weight_that_changed_before_the_backward_pass_is_noticed(arguments):
    gnn = network()
    out = gnn(*arguments)
    gnn.layers[0].out.weight.detach().zero_()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        out.sum().backward()


def test_a_pass_is_freed_without_the_garbage_collector(train):
    graphs = train.batch([0, 1]).graphs
    gnn, reference = GNN(Backbone("leconv", 2, 8), FEATURES), weakref.ref(graphs)
    gc.disable()
    try:
        gnn(graphs).sum().backward()
        del graphs
        assert reference() is None
    finally:
        gc.enable()


def test_a_subclass_or_a_patched_class_sees_tensors(arguments, monkeypatch):
    class Doubled(GNN):
        def _run(self, *given):
            return 2 * super()._run(*given)

    assert not is_one_node(Doubled(Backbone("gin", 2, 8), FEATURES, extra_features=2)(*arguments))
    monkeypatch.setattr(
        GINLayer, "forward", lambda self, h, *rest, forward=GINLayer.forward: h + forward(self, h, *rest)
    )
    assert not is_one_node(network()(*arguments))


def test_extra_columns_may_be_refilled_before_the_backward_pass(arguments):
    gnn, (graphs, mask, _, extra) = network(), arguments
    outs = [gnn(graphs, mask, None, each) for each in (extra.detach().clone(), extra.detach())]
    extra.detach().zero_()
    assert_close(*(torch.autograd.grad(out[0].sum(), mask) for out in outs))


def test_a_virtual_node_refuses_a_graph_that_is_not_there(arguments):
    arguments[0].node_graph.add_(3)
    with pytest.raises(IndexError):
        network()(*arguments)


@pytest.mark.parametrize("trained", [False, True], ids=["thawed", "frozen"])
def test_a_second_derivative_reaches_the_weights_that_were_trainable_in_the_forward_pass(arguments, trained):
    gnn, mask = network(), arguments[1]

    def gradients():
        out = gnn.requires_grad_(trained)(*arguments)
        gnn.requires_grad_(not trained)
        (slope,) = torch.autograd.grad(out[0].pow(3).sum(), mask, create_graph=True)
        sources = [mask, *(each for each in gnn.parameters() if each.requires_grad)]
        return torch.autograd.grad(slope.square().sum(), sources, allow_unused=True)

    found = gradients()
    assert all(each is None for each in found[1:])
    with plain_only():  # Some of torch's own backward formulas do reach a thawed weight, so only the mask compares.
        assert_close(found[0], gradients()[0], rtol=1e-2, atol=1e-3)


def test_a_frozen_layer_that_no_gradient_passes_may_change_before_the_backward_pass(batch):
    gnn = GNN(Backbone("gin", 2, 8), FEATURES).requires_grad_(False)
    trained = list(gnn.layers[1].requires_grad_().parameters())
    out = gnn(batch.graphs)[0].square().sum()
    expected = torch.autograd.grad(out, trained, retain_graph=True)
    gnn.layers[0].out.weight.zero_()
    assert_close(torch.autograd.grad(out, trained, create_graph=True), expected, rtol=1e-3, atol=1e-4)


def test_a_loss_that_is_kept_lets_go_of_its_pass(train):
    graphs = train.batch([0, 1]).graphs
    loss, reference = GNN(Backbone("leconv", 2, 8), FEATURES)(graphs).sum(), weakref.ref(graphs)
    del graphs
    loss.backward(retain_graph=True)
    assert reference() is not None
    loss.backward()
    assert reference() is None
    with pytest.raises(RuntimeError, match="second time"):
        loss.backward()
