import networks
import pytest
import torch
from torch import nn

from yolov1_cli.model.folding import fold_batch_norm


def norms_left_after_folding(network):
    images = network.normalise(torch.from_numpy(networks.pixels(2)))
    before = network(images)
    fold_batch_norm(network)
    torch.testing.assert_close(network(images), before, atol=1e-4, rtol=1e-4)
    return sum(isinstance(module, nn.BatchNorm2d) for module in network.modules())


@pytest.mark.parametrize("changes", [{}, networks.FAST, networks.TRANSFORMER, {"backbone": "test_efficientnet"}])
def test_every_batch_norm_goes_and_the_output_stays(changes):
    assert norms_left_after_folding(networks.build(**changes)) == 0


class Wired(nn.Module):
    def __init__(self, wiring):
        super().__init__()
        self.conv, self.norm, self.wiring = nn.Conv2d(8, 8, 1), nn.BatchNorm2d(8).eval(), wiring
        self.norm.running_mean.fill_(1)

    def forward(self, x):
        return self.wiring(self.conv, self.norm, x)


@pytest.mark.parametrize(
    ("wiring", "left"),
    [
        (lambda conv, norm, x: norm(conv(x)), 0),
        (lambda conv, norm, x: conv(norm(x)), 1),
        (lambda conv, norm, x: norm(conv(x).relu_()), 1),
        (lambda conv, norm, x: norm(y := conv(x)) + y, 1),
        (lambda conv, norm, x: torch.stack([y := conv(x), norm(y)]).sum(0), 1),
        (lambda conv, norm, x: norm(conv(conv(x))), 1),
        (lambda conv, norm, x: norm(norm(conv(x))), 1),
    ],
)
def test_a_batch_norm_stays_where_folding_would_change_the_output(wiring, left):
    network = networks.build()
    network.neck.context.append(Wired(wiring))
    assert norms_left_after_folding(network) == left
