"""InformationFlow as a PyTorch module: training, copying, threads, ranks and bad input."""

import copy
import io
import os
import pickle
import subprocess
import sys
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from infoflow.torch import InformationFlow


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(3, 8, 3, padding=1)
        self.flow = InformationFlow([3, 8], reach=0)

    def forward(self, images: Tensor) -> Tensor:
        return self.flow([images, self.conv(images)])


def gradients(network: nn.Module, loss: Tensor) -> Tensor:
    network.zero_grad()
    loss.backward()
    return torch.cat([each.grad.flatten() for each in network.parameters()])  # type: ignore[union-attr]


def seeded(module: Any, *inputs: Any, seed: int = 1) -> Tensor:
    torch.manual_seed(seed)
    return module(*inputs)


def run_rank(rank: int, folder: str) -> None:
    torch.distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    network = seeded(Network)
    batches = torch.randn(2, 4, 3, 8, 8)
    wanted = sum(gradients(network, seeded(network, batch, seed=seed)) for seed, batch in enumerate(batches)) / 2
    shared = nn.parallel.DistributedDataParallel(network)
    for _ in range(2):  # the second step fails if a parameter was missed in the first
        torch.testing.assert_close(gradients(network, seeded(shared, batches[rank], seed=rank)), wanted)
    torch.distributed.destroy_process_group()


def run_python(code: str, **environment: str) -> subprocess.Popen[str]:
    return subprocess.Popen(
        [sys.executable, "-c", code], cwd=Path(__file__).parent, env=os.environ | environment, text=True
    )


class ModuleTest(unittest.TestCase):
    def setUp(self) -> None:
        torch.manual_seed(0)
        self.network, self.images = Network(), torch.randn(16, 3, 8, 8)

    def test_an_optimiser_raises_the_bound(self) -> None:
        optimizer = torch.optim.Adam(self.network.parameters(), lr=0.01)
        for _ in range(150):
            optimizer.zero_grad()
            self.network(torch.randn(16, 3, 8, 8)).backward()
            optimizer.step()
        assert self.network.flow.bounds is not None
        self.assertGreater(self.network.flow.bounds.item(), 1.5)

    def test_copies_give_the_same_loss(self) -> None:
        wanted = seeded(self.network, self.images)
        loaded, saved = Network(), io.BytesIO()
        self.assertNotEqual(seeded(loaded, self.images), wanted)
        torch.save(self.network.state_dict(), saved)
        loaded.load_state_dict(torch.load(io.BytesIO(saved.getvalue())))
        for each in (loaded, copy.deepcopy(self.network), pickle.loads(pickle.dumps(self.network))):
            self.assertEqual(seeded(each, self.images), wanted)

    def test_checkpointing_and_compiling_give_the_same_gradients(self) -> None:
        wanted = gradients(self.network, seeded(self.network, self.images))
        compiled = torch.compile(self.network, backend="aot_eager")
        for wrapped in (lambda images: checkpoint(self.network, images, use_reentrant=False), compiled):
            torch.testing.assert_close(gradients(self.network, seeded(wrapped, self.images)), wanted)

    def test_threads_may_share_it(self) -> None:
        flow, maps = InformationFlow([3, 4], objective="jsd"), [torch.randn(8, 3, 1, 1), torch.randn(8, 4, 1, 1)]
        with ThreadPoolExecutor(4) as pool:
            losses = list(pool.map(lambda _: flow(maps), range(40)))
        torch.testing.assert_close(torch.stack(losses), flow(maps).expand(40))

    def test_distributed_data_parallel_averages_the_critics_gradients(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            code = "import test_module; test_module.run_rank({}, {!r})"
            ranks = [run_python(code.format(rank, folder), GLOO_SOCKET_IFNAME="lo") for rank in range(2)]
            self.assertEqual([rank.wait(timeout=200) for rank in ranks], [0, 0])

    def test_it_shares_pytorchs_threads_even_when_imported_first(self) -> None:
        code = """if True:
            import os, infoflow, torch, infoflow.torch
            flow, maps = infoflow.torch.InformationFlow([8, 8]), [torch.empty(64, 8, 4, 4)] * 2
            count = lambda: len(os.listdir("/proc/self/task"))
            torch.set_num_threads(1)
            before = count()
            flow(maps).backward()
            assert count() == before, "one thread was asked for"
            torch.set_num_threads(3)
            before = count()
            flow(maps)
            assert count() == before + 2, "three threads were asked for"
            torch.ones(10**6).exp()
            assert count() == before + 2, "PyTorch has a pool of its own"
            assert len({line.split()[-1] for line in open("/proc/self/maps") if "libgomp" in line}) == 1
        """
        self.assertEqual(run_python(code).wait(timeout=200), 0)

    def test_bad_options_are_named(self) -> None:
        cases: list[tuple[str, dict[str, Any]]] = [
            ("two or more", {"channels": [3]}),
            ("at least 1", {"channels": [3, 0]}),
            ("each of the 1 flows", {"weight": [1, 2]}),
            ("finite", {"weight": float("nan")}),
            ("no objective 'mine'.*jsd", {"objective": "mine"}),
            ("samples must be", {"samples": 0}),
            ("samples", {"samples": 2**40}),
            ("critic must have", {"critic": []}),
            ("critic must have", {"critic": [4, -1]}),
            ("reach must be", {"reach": float("nan")}),
            ("marginals must be", {"marginals": "near"}),
            ("infonce", {"objective": "infonce", "marginals": "other-image"}),
        ]
        for message, options in cases:
            with self.subTest(**options), self.assertRaisesRegex(ValueError, message):
                InformationFlow(**{"channels": [3, 8]} | options)

    def test_bad_maps_are_named(self) -> None:
        flow, good = InformationFlow([3, 3], marginals="other-image"), torch.randn(2, 3, 4, 4)
        cases: list[tuple[type[Exception], str, Any]] = [
            (TypeError, "list or a tuple", torch.stack([good, good])),
            (TypeError, "list or a tuple", [good, good.numpy()]),
            (TypeError, "map 1 .* floats", [good, good.long()]),
            (TypeError, "map 1 .* dense", [good, good.to_sparse()]),
            (ValueError, "2 maps", [good]),
            (ValueError, r"map 1 must be \[images, 3,", [good, good[0]]),
            (ValueError, r"map 1 must be \[images, 3,", [good, good.permute(0, 2, 3, 1)]),
            (ValueError, "map 0 must be", [good[:0], good[:0]]),
            (ValueError, "map 1 has 1 images", [good, good[:1]]),
            (ValueError, "share a device", [good, good.to("meta")]),
            (ValueError, "two or more", [good[:1], good[:1]]),
            (ValueError, "smaller batch", [good[:, :, :1, :1].expand(2, 3, 2**16, 2**16), good]),
        ]
        for error, message, maps in cases:
            with self.subTest(message), self.assertRaisesRegex(error, message):
                flow(maps)
        with self.assertRaisesRegex(ValueError, "not on meta"):
            flow.to("meta")([good.to("meta")] * 2)

    def test_a_critic_that_was_changed_is_refused(self) -> None:
        for index, layer in [(0, nn.Linear(5, 64)), (1, nn.GELU()), (2, nn.Linear(64, 1, bias=False))]:
            network = Network()
            network.flow.critics[0][index] = layer  # type: ignore[operator]
            with self.subTest(layer=layer), self.assertRaisesRegex((ValueError, RuntimeError), "critic"):
                network(self.images)

    def test_nan_and_a_second_derivative_do_not_pass_unseen(self) -> None:
        self.assertTrue(self.network(self.images * float("nan")).isnan())
        images = self.images.requires_grad_()
        (gradient,) = torch.autograd.grad(self.network(images).square(), images, create_graph=True)
        with self.assertRaisesRegex(RuntimeError, "twice"):
            gradient.sum().backward()
