"""The PyTorch model that loads the weights of `ifm train --model resnet9`."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

SLOPE, FEATURE_SCALE = 0.1, 0.5


class Unit(nn.Module):
    def __init__(self, channels: int, filters: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(channels, filters, 3, padding=1, bias=False)
        self.bn = nn.BatchNorm2d(filters)

    def forward(self, x: Tensor, residual: Tensor | float = 0.0) -> Tensor:
        return F.leaky_relu(self.bn(self.conv(x)) + residual, SLOPE)


class Stem(nn.Module):
    whitening: Tensor

    def __init__(self, filters: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(3, filters, 3, bias=False)
        self.bn = nn.BatchNorm2d(filters)
        self.register_buffer("whitening", torch.eye(27))  # the weights file brings the real one

    def forward(self, images: Tensor) -> Tensor:
        patches = F.linear(self.conv.weight.permute(0, 2, 3, 1).flatten(1), self.whitening)
        filters = patches.unflatten(1, (3, 3, 3)).permute(0, 3, 1, 2)
        y = F.conv2d(F.pad(images, (1, 1, 1, 1), mode="replicate"), filters)
        return F.max_pool2d(F.leaky_relu(self.bn(y), SLOPE), 2)


class ResNet9(nn.Module):
    def __init__(self, classes: int, width: int = 64) -> None:
        super().__init__()
        self.stem = Stem(width)
        self.layer1 = nn.Sequential(Unit(width, width))
        self.layer2, self.layer3 = (
            nn.ModuleList([Unit(filters // 2, filters), Unit(filters, filters), Unit(filters, filters)])
            for filters in (2 * width, 4 * width)
        )
        self.fc = nn.Linear(4 * width, classes)

    def forward(self, images: Tensor) -> Tensor:
        x = self.layer1(self.stem(images))
        for widen, first, second in (self.layer2, self.layer3):
            x = F.max_pool2d(widen(x), 2)
            x = second(first(x), x)
        return self.fc(FEATURE_SCALE * x.amax((2, 3)))
