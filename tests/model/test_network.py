import pytest
import torch
from torch import nn

from yolov1_cli import YoloError, load_config
from yolov1_cli.config import ModelConfig
from yolov1_cli.grid import Grid
from yolov1_cli.model.heads import ConvHead
from yolov1_cli.model.neck import ContextNeck
from yolov1_cli.model.network import Network

CONV = ModelConfig(backbone="resnet10t", layers=(2, 3), input_size=64, grid=8, width=8)
VIT = ModelConfig(backbone="test_vit", layers=(2, 4), input_size=64, grid=4, width=8)


@pytest.mark.parametrize(
    ("recipe", "parameters", "convs", "pools"), [("paper.yaml", 271_703_550, 24, 4), ("fast.yaml", 45_089_374, 9, 6)]
)
def test_the_recipes_have_the_papers_sizes(recipe, parameters, convs, pools):
    with torch.device("meta"):
        network = Network(load_config(recipe).model, list("abcdefghijklmnopqrst"))
        assert network(torch.zeros(1, 3, 448, 448)).shape == (1, 7, 7, 30)
    kinds = [type(module) for module in network.modules()]
    assert sum(parameter.numel() for parameter in network.parameters()) == parameters
    assert (kinds.count(nn.Conv2d), kinds.count(nn.MaxPool2d), kinds.count(nn.BatchNorm2d)) == (convs, pools, 0)


@pytest.mark.parametrize("head", ["conv", "linear"])
@pytest.mark.parametrize(
    "config",
    [
        CONV,
        CONV.replace(input_size=75, grid=3, neck="none"),
        CONV.replace(grid=11),
        VIT.replace(grid=8),
        VIT.replace(input_size=80, grid=10, hourglass=4, upsample=True),
        VIT.replace(backbone="vit_small_patch14_dinov2.lvd142m", layers=(0, 1), input_size=70, grid=5),
        CONV.replace(backbone="mobilenetv4_conv_small", layers=(2, 4)),
        CONV.replace(backbone="convnext_atto", layers=(1, 2)),
        ModelConfig(backbone="fast", input_size=100, grid=2, batch_norm=True, width=8),
    ],
    ids=lambda config: f"{config.backbone}-{config.grid}",
)
def test_any_backbone_takes_either_head(config, head):
    network = Network(config.replace(head=head, hidden=8, boxes=3), ["a", "b"])
    images = network.normalise(torch.zeros(2, config.input_size, config.input_size, 3, dtype=torch.uint8))
    assert [tuple(map_.shape[1:3]) for map_ in network.backbone(images)] == network.backbone.shapes
    assert network(images).shape == (2, config.grid, config.grid, 17)


def test_a_position_predicts_the_block_of_cells_over_it():
    head = ConvHead(1, 3, Grid(6, 1, 1))
    x = torch.zeros(1, 1, 3, 3)
    x[0, 0, 2, 1] = 1
    assert head(x)[0].any(-1).nonzero().tolist() == [[4, 2], [4, 3], [5, 2], [5, 3]]


@pytest.mark.parametrize(("levels", "sees"), [(0, False), (2, True)])
def test_an_hourglass_lets_a_cell_see_past_the_pools(levels, sees):
    torch.manual_seed(0)
    neck = ContextNeck([(4, 25)], VIT.replace(hourglass=levels)).eval()
    map_ = torch.randn(1, 4, 25, 25, requires_grad=True)
    neck([map_])[..., 0, 0].sum().backward()
    assert map_.grad[..., 9:, :].any() == sees  # three pools and two convs reach eight cells


def test_normalising():
    pixels = torch.tensor([255, 0, 51], dtype=torch.uint8).view(1, 1, 1, 3)
    expected = [(1 - 0.485) / 0.229, -0.456 / 0.224, (0.2 - 0.406) / 0.225]
    assert Network(CONV, ["a"]).normalise(pixels).flatten().tolist() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("part", "changing"),
    [
        (0, {"conv1", "bn1", "layer1", "layer2", "layer3"}),
        (2, {"layer2", "layer3"}),
        (("layer2", "bn1"), {"conv1", "layer1", "layer3"}),
        ("all", set()),
    ],
)
def test_frozen_parts_keep_their_weights_and_statistics(part, changing):
    network = Network(CONV, ["a"])
    network.freeze(part)
    body = network.train().backbone.body
    before = {name: tensor.clone() for name, tensor in body.state_dict().items()}
    network(torch.rand(2, 3, 64, 64)).sum().backward()
    torch.optim.SGD(network.parameters(), lr=0.1).step()
    assert {name.split(".")[0] for name, now in body.state_dict().items() if not now.equal(before[name])} == changing
    assert network.backbone_is_frozen == (not changing)


@pytest.mark.parametrize(
    ("config", "mentions"),
    [
        (CONV.replace(backbone="resnet19"), "unknown"),
        (CONV.replace(backbone="resnet18.nothing"), "unknown"),
        (CONV.replace(backbone="hf-hub:timm/resnet18.a1_in1k"), "unknown"),
        (CONV.replace(layers=(7,)), "stages 0 to 4"),
        (VIT.replace(input_size=70), "patches of 16"),
    ],
)
def test_impossible_settings_are_explained(config, mentions):
    with pytest.raises(YoloError, match=mentions):
        Network(config, ["a"])
