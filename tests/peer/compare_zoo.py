#!/usr/bin/env python3
"""compare_zoo.py BIN [MODEL=WEIGHTS ...]: our logits against torchvision's, and our weights back in its models.

A model with no weights file gets random ones. The ResNets are also loaded as transformers saves them, and from a
checkpoint of torch.save, by way of the line that our error gives.
Needs torch, torchvision, transformers and safetensors.
"""

import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import torch
import torchvision
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from transformers import ResNetConfig, ResNetForImageClassification

sys.path.insert(0, str(Path(__file__).parents[2] / "benchmarks"))
from resnet9_peer import ResNet9  # noqa: E402
from resnet_peer import make_resnet  # noqa: E402

MODELS = ("resnet9", "resnet18", "resnet18-small", "resnet50", "resnet50-small", "vgg11", "vgg16")
HUB_CONFIGS = {
    "resnet18": {"layer_type": "basic", "depths": [2, 2, 2, 2], "hidden_sizes": [64, 128, 256, 512]},
    "resnet50": {"layer_type": "bottleneck", "depths": [3, 4, 6, 3], "hidden_sizes": [256, 512, 1024, 2048]},
}
# A random ResNet-50 magnifies the rounding of bf16 to about 0.09.
LARGEST_ERRORS = {"fp32": 1e-4, "bf16": 0.2, "back": 1e-4}


def make(name: str) -> nn.Module:
    if name == "resnet9":
        return ResNet9(1000)
    if name.startswith("resnet"):
        return make_resnet(name, 1000)
    with torch.device("meta"):
        net = torchvision.models.get_model(name + "_bn")
    net.avgpool, net.classifier = nn.AdaptiveAvgPool2d(1), nn.Linear(512, 1000)
    net.to_empty(device="cpu")
    return net


def randomise(net: nn.Module, images: Tensor) -> None:
    for module in net.modules():
        if hasattr(module, "reset_parameters"):
            module.reset_parameters()
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1.0
            nn.init.uniform_(module.weight, 0.2, 0.6)
            nn.init.normal_(module.bias, 0, 0.3)
        if hasattr(module, "whitening"):
            nn.init.normal_(module.whitening)
    net(images)


def smooth_images(side: int) -> Tensor:
    return nn.functional.interpolate(torch.randn(4, 3, 28, 28), side, mode="bicubic")


@dataclass
class Comparison:
    binaries: Path
    folder: Path

    def dump(self, name: str, weights: Path, images: Tensor) -> subprocess.CompletedProcess[str]:
        save_file({"images": images.permute(0, 2, 3, 1).contiguous()}, self.folder / "images")
        files = [weights, self.folder / "images", self.folder / "out"]
        return subprocess.run([self.binaries / "dump_logits", name, *files], stderr=subprocess.PIPE, text=True)

    def agrees(self, name: str, source: str, weights: Path, images: Tensor, expected: Tensor) -> bool:
        if (dumped := self.dump(name, weights, images)).returncode != 0:
            sys.exit(f"{name} did not take the weights of {source}: {dumped.stderr}")
        back = make(name)
        back.load_state_dict(load_file(self.folder / "out.weights"))
        logits = {**load_file(self.folder / "out"), "back": back.eval()(images)}
        errors = {key: float((value - expected).norm() / expected.norm()) for key, value in logits.items()}
        print(name, source, images.shape[-1], *(f"{key} {error:.1e}" for key, error in errors.items()))
        return all(errors[key] < largest for key, largest in LARGEST_ERRORS.items())

    def with_torchvision(self, name: str, weights: Path | None) -> bool:
        net, images = make(name), smooth_images(224 if weights else 75)
        if weights is None:
            weights = self.folder / "random"
            randomise(net, images)
            save_file(net.state_dict(), weights)
        else:
            net.load_state_dict(load_file(weights))
        return self.agrees(name, "torchvision", weights, images, net.double().eval()(images.double()))

    def with_transformers(self, name: str) -> bool:
        net = ResNetForImageClassification(ResNetConfig(**HUB_CONFIGS[name], num_labels=1000))
        images = smooth_images(75)
        randomise(net, images)
        net.save_pretrained(self.folder / name)
        expected = net.double().eval()(images.double()).logits
        return self.agrees(name, "transformers", self.folder / name / "model.safetensors", images, expected)

    def with_checkpoint(self, name: str) -> bool:
        net, images = make(name), smooth_images(75)
        randomise(net, images)
        checkpoint = self.folder / "it's $(mine).pth"
        torch.save({"epoch": 1, "state_dict": net.state_dict(prefix="module.")}, checkpoint)
        arguments = self.dump(name, checkpoint, images).stderr.partition("with: python3 ")[2]
        subprocess.run([sys.executable, *shlex.split(arguments)], check=True, stdin=subprocess.DEVNULL)
        expected = net.double().eval()(images.double())
        return self.agrees(name, "torch.save", Path(f"{checkpoint}.safetensors"), images, expected)


def main() -> None:
    torch.manual_seed(0)
    given = {name: Path(file) for name, file in (argument.split("=", 1) for argument in sys.argv[2:])}
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        compare = Comparison(Path(sys.argv[1]), Path(folder))
        agree = [compare.with_torchvision(name, given.get(name)) for name in MODELS]
        agree += [compare.with_transformers(name) for name in HUB_CONFIGS]
        agree.append(compare.with_checkpoint("resnet18"))
    sys.exit(0 if all(agree) else "The logits differ.")


if __name__ == "__main__":
    main()
