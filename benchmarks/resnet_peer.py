"""torchvision's ResNets in tuned PyTorch: training steps with and without IFM, and prediction."""

from itertools import pairwise

import torch
import torch.nn.functional as F
import torchvision
from torch import Tensor, nn
from torch.fx.experimental.optimization import fuse
from torch_peer import IFM_WEIGHT, Setup, jsd, make_critic, make_optimizers, pick

IMAGES, CLASSES, SAMPLES = 512, 10, 16
WIDTHS = {"resnet18": (3, 64, 64, 128, 256, 512), "resnet50": (3, 64, 256, 512, 1024, 2048)}
# name: (image side, batch size)
WORKLOADS = {
    "resnet-32": (32, 128),
    "resnet-224": (224, 32),
    "resnet-32-erm": (32, 128),
    "resnet-224-erm": (224, 32),
    "resnet50-224": (224, 32),
    "predict-1": (224, 1),
    "predict-256": (224, 256),
}


def make_resnet(name: str, classes: int) -> nn.Module:
    """The PyTorch model that loads the weights of `ifm train --model NAME`."""
    net = torchvision.models.get_model(name.removesuffix("-small"), num_classes=classes)
    if name.endswith("-small"):
        net.conv1, net.maxpool = nn.Conv2d(3, 64, 3, padding=1, bias=False), nn.Identity()
    return net


def normalized(pixels: Tensor) -> Tensor:
    return (pixels / 127.5 - 1).permute(0, 3, 1, 2)


def interpolate_at(coarse: Tensor, positions: Tensor, side: int) -> Tensor:
    """Only the sampled positions of the map, upsampled to `side`."""
    size = coarse.shape[2]
    if size == side:
        return pick(coarse, positions)
    y, x = (((at + 0.5) * size / side - 0.5).clamp(0, size - 1) for at in (positions // side, positions % side))
    rows, columns = (((at.long(), 1 - at.frac()), (at.ceil().long(), at.frac())) for at in (y, x))
    corners = pick(coarse, torch.cat([row * size + column for row, _ in rows for column, _ in columns], 1))
    weights = torch.cat([down * across for _, down in rows for _, across in columns], 1)
    return (corners * weights[..., None].to(corners.dtype)).unflatten(1, (4, -1)).sum(1)


class TrainingJob(nn.Module):
    pixels: Tensor
    labels: Tensor

    def __init__(self, setup: Setup) -> None:
        super().__init__()
        side, self.batch = WORKLOADS[setup.workload]
        self.upsample = setup.upsample
        model = "resnet50" if "resnet50" in setup.workload else "resnet18"
        self.net = make_resnet(model + "-small" * (side == 32), CLASSES)
        self.net.to(memory_format=torch.channels_last)
        widths = () if "erm" in setup.workload else WIDTHS[model]
        self.critics = nn.ModuleList(make_critic(a + b) for a, b in pairwise(widths))
        self.register_buffer("pixels", torch.randint(256, (IMAGES, side, side, 3), dtype=torch.uint8))
        self.register_buffer("labels", torch.randint(CLASSES, (IMAGES,)))

    def forward(self) -> Tensor:
        net, device = self.net, self.labels.device
        index = torch.randint(IMAGES, (self.batch,), device=device)
        taps = [normalized(self.pixels[index])]
        taps.append(net.maxpool(net.relu(net.bn1(net.conv1(taps[0])))))
        for layer in (net.layer1, net.layer2, net.layer3, net.layer4):
            taps.append(layer(taps[-1]))
        loss = F.cross_entropy(net.fc(net.avgpool(taps[-1]).flatten(1)).float(), self.labels[index])
        for critic, (fine, coarse) in zip(self.critics, pairwise(taps), strict=False):
            side = fine.shape[2]
            positions = torch.randint(side * side, (self.batch, 2 * SAMPLES), device=device)
            if self.upsample:
                z = pick(F.interpolate(coarse, size=side, mode="bilinear"), positions)
            else:
                z = interpolate_at(coarse, positions, side)
            loss = loss - IFM_WEIGHT * jsd(critic, fine, z, positions)
        return loss


class PredictionJob(nn.Module):
    """With the norms folded into the convolutions, and the weights already in the compute type."""

    pixels: Tensor

    def __init__(self, setup: Setup) -> None:
        super().__init__()
        side, batch = WORKLOADS[setup.workload]
        self.pieces = batch // setup.piece if setup.piece else 1
        dtype = torch.bfloat16 if setup.precision == "bf16" else torch.float32
        self.net = fuse(make_resnet("resnet18", CLASSES).eval()).to(dtype, memory_format=torch.channels_last)
        self.register_buffer("pixels", torch.randint(256, (batch // self.pieces, side, side, 3), dtype=torch.uint8))
        self.eval()

    def forward(self) -> Tensor:
        return self.net(normalized(self.pixels))


def make_job(setup: Setup) -> tuple[nn.Module, list[torch.optim.Optimizer]]:
    if setup.workload.startswith("predict"):
        return PredictionJob(setup).to(setup.device), []
    job = TrainingJob(setup).to(setup.device)
    return job, make_optimizers(job.net, job.critics, setup.device == "cuda")
