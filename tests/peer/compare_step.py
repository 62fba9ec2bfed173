#!/usr/bin/env python3
"""compare_step.py BIN_FOLDER [DATA_FLAGS...]

Trains briefly, loads the weights into PyTorch, and compares the logits and one fp32 step's terms and gradients.
Needs torch and safetensors.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "benchmarks"))
from torch_peer import IFM_WEIGHT, WIDTHS, Cnn4, jsd_flow, make_critic

RECIPE = f"--method ifm --steps 100 --objective jsd --ifm-weight {IFM_WEIGHT} --ifm-warmup 0 --reach 0"
NETWORKS = "--model cnn4 --critic 256,128,64"
EVERY_FLOW = "--taps input,block1,block2,block3,block4 --flow-weights 1,1,1,1"


def relative_error(ours: Tensor, theirs: Tensor) -> float:
    return ((ours - theirs).norm() / theirs.norm()).item()


def main() -> None:
    binaries = Path(sys.argv[1])
    with tempfile.TemporaryDirectory() as folder:
        run = Path(folder) / "run"
        flags = [*RECIPE.split(), *NETWORKS.split(), *EVERY_FLOW.split(), *sys.argv[2:]]
        subprocess.run([binaries / "ifm", "train", "--out", run, *flags], check=True, stdout=subprocess.DEVNULL)
        subprocess.run([binaries / "dump_step", run, run / "step"], check=True)
        ours, weights, state = (load_file(run / name) for name in ("step", "last.safetensors", "state.safetensors"))

    net = Cnn4()
    net.load_state_dict(weights)
    images = ours["images"].permute(0, 3, 1, 2).double()
    errors = {"logits": relative_error(ours["logits"], net.double().eval()(images)[0])}

    logits, taps = net.train()(images)
    loss = F.cross_entropy(logits, ours["labels"].long())
    errors["cross-entropy"] = relative_error(ours["loss"], loss)
    parameters = dict(net.named_parameters())
    for level in range(4):
        critic = make_critic(WIDTHS[level] + WIDTHS[level + 1]).double()
        prefix = f"flows.{level}.critic."
        critic.load_state_dict({name: state["method." + prefix + name] for name in critic.state_dict()})
        parameters |= {prefix + name: value for name, value in critic.named_parameters()}
        positions = ours[f"F{level}.positions"].long().transpose(1, 2).flatten(1)
        bound = jsd_flow(critic, taps[level], taps[level + 1], positions, None)
        errors[f"F{level}"] = relative_error(ours[f"F{level}"], bound)
        loss = loss - IFM_WEIGHT * bound
    loss.backward()
    gradients = torch.tensor([relative_error(ours["gradient." + name], each.grad) for name, each in parameters.items()])
    worst_gradient = gradients.max().item()  # unlike Python's max, this keeps a NaN

    print(f"Relative errors against PyTorch {torch.__version__} in float64:")
    for name, error in {**errors, f"worst of {len(parameters)} gradients": worst_gradient}.items():
        print(f"  {name}: {error:.1e}")
    # An activation that rounds across zero, or a near tie in a pooling window, moves a gradient but not a value.
    agree = all(error < 1e-4 for error in errors.values()) and worst_gradient < 5e-3
    sys.exit(0 if agree else "The step differs.")


if __name__ == "__main__":
    main()
