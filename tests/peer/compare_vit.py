#!/usr/bin/env python3
"""compare_vit.py BIN [MODEL ...]: our DINOv2's results and gradients against transformers', and our weights back there.

With no MODEL it checks a tiny network with random weights. `dinov2-small` and `dinov2-base` take the published ones.
Needs torch, transformers and safetensors.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import torch
import torch.nn.functional as F
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file
from torch import Tensor
from transformers import Dinov2Config, Dinov2ForImageClassification

CLASSES = 5
LABELS = torch.tensor([3, 0])
# The largest relative error of a result, and of a gradient.
LIMITS = {"fp32": (1e-4, 1e-3), "bf16": (0.04, 0.15)}
LEAST_COSINE = 0.999


def make(width: int, depth: int) -> Dinov2ForImageClassification:
    config = Dinov2Config(
        hidden_size=width,
        num_hidden_layers=depth,
        num_attention_heads=width // 64,
        image_size=518,
        num_labels=CLASSES,
        attn_implementation="eager",
    )
    return Dinov2ForImageClassification(config).eval()


def randomise(net: Dinov2ForImageClassification) -> None:
    """Moves every weight far enough from its start that no term is negligible and attention is uneven."""
    with torch.no_grad():
        for name, weight in net.named_parameters():
            is_matrix = name.endswith("weight") and weight.dim() > 1
            weight += torch.randn_like(weight) * (weight[0].numel() ** -0.5 if is_matrix else 0.2)


def mean_of(patches: Tensor, chosen: Tensor) -> Tensor:
    return patches.take_along_dim(chosen[..., None], 1).mean(1)


def results(net: Dinov2ForImageClassification, images: Tensor, pooling: str) -> dict[str, Tensor]:
    output = net.dinov2(images, output_attentions=True, output_hidden_states=True)
    token, patches = output.last_hidden_state[:, 0], output.last_hidden_state[:, 1:]
    order = output.attentions[-1][:, :, 0, 1:].mean(1).argsort(descending=True)
    count = patches.shape[1]
    features = torch.cat([token, mean_of(patches, order[:, : count // 10] if pooling == "subject" else order)], 1)
    return {
        "logits": net.classifier(features) if pooling == "subject" else net(images).logits,
        "features": features,
        "scene": mean_of(patches, order[:, count - count // 2 :]),
        "first_tap": output.hidden_states[max(1, net.config.num_hidden_layers // 4)][:, 1:],
        "last_tap": patches,
    }


def gradients(net: Dinov2ForImageClassification, logits: Tensor) -> dict[str, Tensor]:
    """A key's bias shifts all of a query's scores alike, so its gradient is zero and has no relative error."""
    weights = {name: each for name, each in net.named_parameters() if not name.endswith(("mask_token", "k_proj.bias"))}
    return dict(zip(weights, torch.autograd.grad(F.cross_entropy(logits, LABELS), list(weights.values())), strict=True))


def worst_error(ours: dict[str, Tensor], prefix: str, expected: dict[str, Tensor]) -> tuple[float, str]:
    errors = {
        name: float(((ours[prefix + name].view_as(value) - value).norm() / value.norm()).detach().nan_to_num(1))
        for name, value in expected.items()
    }
    return max((error, name) for name, error in errors.items())


def agrees(net: Dinov2ForImageClassification, images: Tensor, ours: dict[str, Tensor]) -> bool:
    passed = True
    for pooling in ("mean", "subject"):
        expected = results(net, images, pooling)
        slopes = gradients(net, expected["logits"])
        for precision, (result_limit, gradient_limit) in LIMITS.items():
            # In bf16 a rounding can swap two patches that are attended to alike, so only fp32 checks the choice.
            if precision == "bf16" and pooling == "subject":
                continue
            prefix = f"{precision}/{pooling}/"
            checked = {name: value for name, value in expected.items() if precision == "fp32" or name != "scene"}
            result, gradient = worst_error(ours, prefix, checked), worst_error(ours, prefix, slopes)
            cosine = float(F.cosine_similarity(ours[prefix + "features"], expected["features"].detach()).min())
            print(f"{prefix} cosine {cosine:.5f}, {result[1]} {result[0]:.1e}, {gradient[1]} {gradient[0]:.1e}")
            passed &= result[0] < result_limit and gradient[0] < gradient_limit and cosine > LEAST_COSINE
    return passed


def compare(binaries: Path, model: str | None, folder: Path) -> bool:
    if model:
        published = Dinov2ForImageClassification.from_pretrained(f"facebook/{model}")
        weights = Path(hf_hub_download(f"facebook/{model}", "model.safetensors"))
        width, depth, side = published.config.hidden_size, published.config.num_hidden_layers, 224
    else:
        weights, width, depth, side = folder / "random", 128, 2, 126
        published = make(width, depth)
        randomise(published)
        save_file(published.state_dict(), weights)
    images = F.interpolate(torch.randn(len(LABELS), 3, 14, 14), side, mode="bicubic")
    save_file({"images": images.permute(0, 2, 3, 1).contiguous(), "labels": LABELS.float()}, folder / "batch")
    shape = [model, "0", "0"] if model else ["dinov2-small", str(width), str(depth)]
    subprocess.run([binaries / "dump_vit", *shape, weights, folder / "batch", folder / "out"], check=True)

    net = make(width, depth)
    net.load_state_dict(load_file(folder / "out.weights"))
    given = published.dinov2.state_dict()
    unchanged = all(torch.equal(value, given[name]) for name, value in net.dinov2.state_dict().items())
    print(model or "tiny", "has its weights back" if unchanged else "has other weights")
    return agrees(net, images, load_file(folder / "out")) and unchanged


def main() -> None:
    torch.manual_seed(0)
    models: list[str | None] = [*sys.argv[2:]] or [None]
    with tempfile.TemporaryDirectory() as folder:
        agree = [compare(Path(sys.argv[1]), model, Path(folder)) for model in models]
    sys.exit(0 if all(agree) else "The results differ.")


if __name__ == "__main__":
    main()
