#!/usr/bin/env python3
"""compare_zoo.py BIN [MODEL=WEIGHTS ...]: our logits against torchvision's, and our weights back in its models.

A model with no weights file gets random ones. Needs torch, torchvision and safetensors.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import torch
import torchvision
from safetensors.torch import load_file, save_file
from torch import nn

sys.path.insert(0, str(Path(__file__).parents[2] / "benchmarks"))
from resnet9_peer import ResNet9  # noqa: E402
from resnet_peer import make_resnet  # noqa: E402

MODELS = ("resnet9", "resnet18", "resnet18-small", "resnet50", "resnet50-small", "vgg11", "vgg16")


def make(name):
    if name == "resnet9":
        return ResNet9(1000)
    if name.startswith("resnet"):
        return make_resnet(name, 1000)
    with torch.device("meta"):
        net = torchvision.models.get_model(name + "_bn")
    net.avgpool, net.classifier = nn.AdaptiveAvgPool2d(1), nn.Linear(512, 1000)
    net.to_empty(device="cpu")
    return net


def randomise(net, images):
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


def compare(binaries, name, weights, folder):
    side = 224 if weights else 75
    images = nn.functional.interpolate(torch.randn(4, 3, 28, 28), side, mode="bicubic")
    net = make(name)
    net.load_state_dict(load_file(weights)) if weights else randomise(net, images)
    if not weights:
        save_file(net.state_dict(), weights := folder / "random")
    save_file({"images": images.permute(0, 2, 3, 1).contiguous()}, folder / "images")
    subprocess.run([binaries / "dump_logits", name, weights, folder / "images", folder / "out"], check=True)
    back = make(name)
    back.load_state_dict(load_file(folder / "out.weights"))
    expected = net.double().eval()(images.double())
    logits = {**load_file(folder / "out"), "back": back.eval()(images)}
    errors = {key: float((value - expected).norm() / expected.norm()) for key, value in logits.items()}
    print(name, side, *(f"{key} {error:.1e}" for key, error in errors.items()))
    return errors["fp32"] < 1e-4 and errors["back"] < 1e-4 and errors["bf16"] < 0.1


def main():
    torch.manual_seed(0)
    given = dict(argument.split("=", 1) for argument in sys.argv[2:])
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        agree = [compare(Path(sys.argv[1]), name, given.get(name), Path(folder)) for name in MODELS]
    sys.exit(0 if all(agree) else "The logits differ.")


if __name__ == "__main__":
    main()
