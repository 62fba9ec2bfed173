"""IFM's step on people's own images in tuned PyTorch: the swaps, two views, cnn4 and a flow across the views."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_peer import SIDE, SLOPE, WIDTHS, Cnn4, Setup, rows

WORKLOADS = ("views",)
BATCH, CLASSES, GRID = 64, 10, 8


def mlp(inputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, 128), nn.LeakyReLU(SLOPE), nn.Linear(128, 64))


def cells_of(planes: Tensor) -> Tensor:
    """[N, 3, S, S] -> [N, GRID * GRID, values]"""
    across = planes.shape[2] // GRID
    return planes.reshape(-1, 3, GRID, across, GRID, across).permute(0, 2, 4, 3, 5, 1).flatten(3).flatten(1, 2)


class Judge(nn.Module):
    def __init__(self, cells: int, values: int) -> None:
        super().__init__()
        self.read, self.guess = nn.Linear(values, 32), nn.Linear(32, CLASSES)
        self.places = nn.Parameter(torch.zeros(cells, 32))

    def forward(self, cells: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """How much each cell tells, and the loss."""
        hidden = self.read(cells)
        logs = self.guess(F.leaky_relu(hidden + self.places.to(hidden.dtype), SLOPE)).float().log_softmax(2)
        loss = -logs.gather(2, labels[:, None, None].expand(-1, cells.shape[1], 1)).mean()
        return 1 + (logs.exp() * logs).sum(2).detach() / math.log(CLASSES), loss


def telltale_mask(shares: Tensor, swapping: Tensor) -> Tensor:
    chosen = shares - 0.3 > shares.kthvalue(3 * GRID * GRID // 4, 1, keepdim=True).values
    grid = ((chosen | chosen.roll(-1, 0)) & swapping[:, None]).float().view(-1, 1, GRID, GRID)
    return F.max_pool2d(F.interpolate(grid, size=SIDE), 3, 1, 1) > 0


class ViewsJob(nn.Module):
    pixels: Tensor
    labels: Tensor
    waves: Tensor
    is_mean: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.net = Cnn4().to(memory_format=torch.channels_last)
        self.positions, self.summaries = mlp(WIDTHS[-1]), mlp(WIDTHS[-1])
        self.judges = nn.ModuleList([Judge(GRID * GRID, 48), Judge(GRID * GRID, 12), Judge(1, 3)])
        self.register_buffer("pixels", torch.randint(256, (512, 3, SIDE, SIDE), dtype=torch.uint8))
        self.register_buffer("labels", torch.randint(CLASSES, (512,)))
        span = torch.arange(SIDE)
        heights = torch.where(span == 0, 1 / SIDE, 2 / SIDE).sqrt()
        self.register_buffer("waves", heights[:, None] * torch.cos(math.pi * span[:, None] * (span + 0.5) / SIDE))
        self.register_buffer("is_mean", span[:, None] + span == 0)

    def swapped(self, images: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        swapping = torch.rand(BATCH, device=images.device) < 0.9
        means = images.mean((2, 3), keepdim=True)
        patch_shares, patch_loss = self.judges[0](cells_of(images - means), labels)
        images = torch.where(telltale_mask(patch_shares, swapping), images.roll(-1, 0), images)
        with torch.autocast(images.device.type, enabled=False):
            spectra = self.waves @ images @ self.waves.T
        red, green, blue = (spectra * ~self.is_mean).unbind(1)
        powers = torch.stack([(red + green + blue) / 3, red - green, blue - (red + green) / 2], 1).square()
        band_shares, band_loss = self.judges[1](cells_of((F.avg_pool2d(powers, 2) + 1e-3).log() / 2 + 1), labels)
        colour_shares, colour_loss = self.judges[2](means.view(-1, 1, 3), labels)
        colours = (swapping & (colour_shares.mean() > 0.2)).view(-1, 1, 1, 1)
        mask = torch.where(self.is_mean, colours, telltale_mask(band_shares, swapping))
        with torch.autocast(images.device.type, enabled=False):
            images = self.waves.T @ torch.where(mask, spectra.roll(-1, 0), spectra) @ self.waves
        return images, patch_loss + band_loss + colour_loss

    @staticmethod
    def views_of(images: Tensor) -> Tensor:
        area, *signed = torch.rand(8, 2 * BATCH, device=images.device)
        aspect, down, right, mirror, *looks = (2 * each - 1 for each in signed)
        area = 0.6 + 0.4 * area
        aspect = (aspect * (-area.log()).clamp(max=0.28)).exp()
        height, width, zero = (area / aspect).sqrt(), (area * aspect).sqrt(), torch.zeros_like(area)
        maps = torch.stack([width * mirror.sign(), zero, right * (1 - width), zero, height, down * (1 - height)], 1)
        with torch.autocast(images.device.type, enabled=False):
            grid = F.affine_grid(maps.view(-1, 2, 3), [2 * BATCH, 3, SIDE, SIDE], align_corners=False)
            views = F.grid_sample(images.repeat(2, 1, 1, 1), grid, padding_mode="border", align_corners=False)
        contrast, brightness, saturation = (0.2 * each.view(-1, 1, 1, 1) for each in looks)
        return (1 + contrast) * torch.lerp(views.mean(1, keepdim=True), views, 1 + saturation) + brightness

    def flow(self, last: Tensor) -> Tensor:
        queries = F.normalize(self.positions(rows(last)).float(), dim=2).view(2, -1, 64)
        keys = F.normalize(self.summaries(last.mean((2, 3))).float(), dim=1).view(2, BATCH, 64).flip(0) / 0.2
        scores = (queries @ keys.mT).float()
        own = torch.arange(BATCH, device=last.device).repeat_interleave(queries.shape[1] // BATCH).repeat(2)
        return math.log(BATCH) - F.cross_entropy(scores.flatten(0, 1), own)

    def forward(self) -> Tensor:
        index = torch.randint(len(self.labels), (BATCH,), device=self.labels.device)
        labels = self.labels[index]
        images, judges_loss = self.swapped(self.pixels[index] / 64 - 2, labels)
        logits, taps = self.net(self.views_of(images).contiguous(memory_format=torch.channels_last))
        loss = F.cross_entropy(logits.float(), labels.repeat(2), label_smoothing=0.2)
        return loss - 0.5 * self.flow(taps[-1]) + judges_loss


def make_job(setup: Setup) -> tuple[nn.Module, list[torch.optim.Optimizer]]:
    job = ViewsJob().to(setup.device)
    return job, [torch.optim.AdamW(job.parameters(), lr=1e-3, fused=True, capturable=setup.device == "cuda")]
