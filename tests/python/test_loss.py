"""The loss's value and gradients against plain PyTorch, on the CPU, and on a GPU where there is one."""

import random
import unittest
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from reference import BOUNDS, drawn_positions, expected
from torch import Tensor

from infoflow.torch import InformationFlow

SHAPES = [(3, 12, 10), (20, 6, 5), (33, 3, 3)]
CHANNELS = [shape[0] for shape in SHAPES]
LAYOUTS: dict[str, Callable[[Tensor], Tensor]] = {
    "nchw": lambda x: x,
    "channels_last": lambda x: x.contiguous(memory_format=torch.channels_last),
    "transposed": lambda x: x.permute(3, 1, 0, 2).contiguous().permute(2, 1, 3, 0),
    "sliced": lambda x: torch.nn.functional.pad(x, (1, 2, 3, 1, 1, 1)).repeat_interleave(2, 0)[1::2, 1:-1, 3:-1, 1:-2],
    "sliced channels_last": lambda x: torch.cat([x, x, x], 1)
    .contiguous(memory_format=torch.channels_last)
    .chunk(3, 1)[1],
    "expanded": lambda x: x[:1].expand_as(x),
}
# Errors as a share of the norm. In bfloat16 some of LeakyReLU's gates fall on the other side.
FP32, BF16 = 2e-5, 0.06


@contextmanager
def new_memory_full_of_nan() -> Iterator[None]:
    torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)


class LossTest(unittest.TestCase):
    device = "cpu"

    def setUp(self) -> None:
        torch.manual_seed(0)

    def flow(self, channels: Sequence[int] = tuple(CHANNELS), **options: Any) -> InformationFlow:
        # Under the other objectives, the gradients of a joint and a marginal pair nearly cancel, which leaves rounding.
        return InformationFlow(channels, **{"objective": "printed"} | options).to(self.device)

    def maps(self, images: int = 5, shapes: Sequence[tuple[int, int, int]] = tuple(SHAPES)) -> list[Tensor]:
        return [torch.randn(images, *shape, device=self.device) for shape in shapes]

    def assert_near(self, found: Tensor, wanted: Tensor, tolerance: float, floor: float) -> None:
        """`floor` is the size below which a value is only rounding, as the gradient of dv's last bias is."""
        self.assertEqual(found.shape, wanted.shape)
        self.assertLessEqual((found - wanted).norm().item(), tolerance * max(wanted.norm().item(), floor))

    def check(self, flow: InformationFlow, maps: list[Tensor], tolerance: float = FP32, autocast: Any = None) -> None:
        loss, bounds, gradients = expected(flow, maps, seed=7)
        leaves = [each.detach().requires_grad_() for each in maps]
        torch.manual_seed(7)
        with torch.autocast(self.device, autocast, enabled=autocast is not None):
            found = flow(leaves)
        self.assertEqual(found.dtype, torch.float32)
        assert flow.bounds is not None
        self.assert_near(found, loss, tolerance, 0.1)
        self.assert_near(flow.bounds, bounds, tolerance, 0.1)
        inputs = [*leaves, *flow.parameters()]
        for leaf, gradient, wanted in zip(inputs, torch.autograd.grad(-2.5 * found, inputs), gradients, strict=True):
            self.assertEqual(gradient.dtype, leaf.dtype)
            self.assert_near(gradient, -2.5 * wanted, tolerance, 0.1 if leaf.ndim == 1 else 1e-6)

    def test_every_objective(self) -> None:
        for objective in [*BOUNDS, "infonce"]:
            with self.subTest(objective):
                self.check(self.flow(objective=objective, weight=[2, 0.5]), self.maps())

    def test_other_options(self) -> None:
        choices: list[dict[str, Any]] = [
            {"marginals": "other-image"},
            {"reach": 0.03, "samples": 70},
            {"critic": [24, 9]},
            {"critic": [8] * 5},  # too deep to be fused
        ]
        for options in choices:
            with self.subTest(**options):
                self.check(self.flow(**options), self.maps())

    def test_any_strides(self) -> None:
        for name, lay_out in LAYOUTS.items():
            for dtype, tolerance in [(torch.float32, FP32), (torch.bfloat16, BF16)]:
                with self.subTest(name, dtype=dtype):
                    self.check(self.flow(), [lay_out(each.to(dtype)) for each in self.maps()], tolerance)

    def test_random_shapes_and_layouts(self) -> None:
        rng = random.Random(1)
        for _ in range(30):
            shapes = [(rng.randint(1, 40), rng.randint(1, 9), rng.randint(1, 9)) for _ in range(rng.randint(2, 4))]
            maps = [rng.choice(list(LAYOUTS.values()))(each) for each in self.maps(rng.randint(1, 9), shapes)]
            flow = self.flow([shape[0] for shape in shapes], samples=rng.randint(1, 20))
            with self.subTest(shapes=shapes, strides=[each.stride() for each in maps]):
                self.check(flow, maps)

    def test_large_maps_whose_images_are_not_aligned(self) -> None:
        for dtype, tolerance in [(torch.float32, FP32), (torch.bfloat16, BF16)]:
            maps = [each.to(dtype) for each in self.maps(3, [(3, 259, 257), (5, 9, 9)])]
            with self.subTest(dtype=dtype), new_memory_full_of_nan():
                self.check(self.flow([3, 5]), maps, tolerance)

    def test_autocast_with_an_fp32_input(self) -> None:
        for dtype in (torch.bfloat16, torch.float16):
            with self.subTest(dtype=dtype):
                images, *features = self.maps()
                self.check(self.flow(weight=100), [images, *(each.to(dtype) for each in features)], BF16, dtype)

    def test_autocast_chooses_bfloat16_for_fp32_maps(self) -> None:
        flow, maps = self.flow(), self.maps()
        self.check(flow, maps, BF16, torch.bfloat16)
        with self.assertRaises(AssertionError):
            self.check(flow, maps, FP32, torch.bfloat16)

    def test_a_module_of_another_type(self) -> None:
        for dtype, tolerance in [(torch.float64, FP32), (torch.bfloat16, BF16)]:
            with self.subTest(dtype=dtype):
                self.check(self.flow().to(dtype), [each.to(dtype) for each in self.maps()], tolerance)

    def test_a_smaller_last_batch_and_another_size(self) -> None:
        flow = self.flow()
        for images in (16, 16, 3, 1):
            self.check(flow, self.maps(images))
        self.check(flow, self.maps(4, [(channels, 7, 9) for channels in CHANNELS]))

    def test_parameters_that_are_views_of_one_buffer(self) -> None:
        flow = self.flow(critic=[7])
        flat = torch.nn.utils.parameters_to_vector(flow.parameters()).detach()
        torch.nn.utils.vector_to_parameters(flat, flow.parameters())
        self.assertTrue(any(each.data_ptr() % 16 for each in flow.parameters()))
        self.check(flow, self.maps())

    def test_two_calls_before_one_backward_pass_that_runs_twice(self) -> None:
        flow, first, second = self.flow(), self.maps(5), self.maps(2)
        wanted = [expected(flow, maps, seed)[2] for seed, maps in enumerate([first, second])]
        losses = []
        for seed, maps in enumerate([first, second]):
            torch.manual_seed(seed)
            losses.append(flow([each.requires_grad_() for each in maps]))
        total = losses[0] + 3 * losses[1]
        total.backward(retain_graph=True)
        total.backward()
        gradients = [2 * each for each in wanted[0][:3]] + [6 * each for each in wanted[1][:3]]
        gradients += [2 * a + 6 * b for a, b in zip(wanted[0][3:], wanted[1][3:], strict=True)]
        for leaf, gradient in zip([*first, *second, *flow.parameters()], gradients, strict=True):
            assert leaf.grad is not None
            self.assert_near(leaf.grad, gradient, FP32, 0.5 if leaf.ndim == 1 else 1e-6)

    def test_without_gradients(self) -> None:
        flow, maps = self.flow(), [each.requires_grad_() for each in self.maps()]
        wanted = expected(flow, maps, seed=3)[0]
        for mode in (torch.no_grad, torch.inference_mode):
            torch.manual_seed(3)
            with mode():
                loss = flow(maps)
            self.assertFalse(loss.requires_grad)
            self.assert_near(loss, wanted, FP32, 0.1)

    def test_frozen_maps_and_critics(self) -> None:
        flow, maps = self.flow(), self.maps()
        wanted = expected(flow, maps, seed=3)[2]
        inputs = [*maps, *flow.parameters()]
        for chosen in range(len(inputs)):
            for index, each in enumerate(inputs):
                each.requires_grad_(index == chosen)
            torch.manual_seed(3)
            (gradient,) = torch.autograd.grad(flow(maps), inputs[chosen])
            self.assert_near(gradient, wanted[chosen], FP32, 0.1 if gradient.ndim == 1 else 1e-6)

    def test_a_map_and_the_loss_may_change_in_place_afterwards(self) -> None:
        flow, maps = self.flow(), [each.requires_grad_() for each in self.maps()]
        wanted = expected(flow, maps, seed=3)[2]
        copies = [each.clone() for each in maps]
        torch.manual_seed(3)
        loss = flow(copies)
        copies[1].relu_()
        loss *= 2
        self.assert_near(torch.autograd.grad(loss, maps[1])[0], 2 * wanted[1], FP32, 1e-6)

    def test_positions_follow_the_generator_and_differ_between_flows(self) -> None:
        flow, maps = self.flow([2, 2, 2], reach=0.03), self.maps(4, [(2, 40, 40)] * 3)
        first, again, other = (drawn_positions(flow, maps, seed) for seed in (1, 1, 2))
        self.assertTrue(torch.equal(first[0], again[0]))
        self.assertFalse(torch.equal(first[0], other[0]) or torch.equal(first[0], first[1]))
        joint, marginal = first[0].unbind(2)
        self.assertEqual(max((joint // 40 - marginal // 40).abs().max(), (joint % 40 - marginal % 40).abs().max()), 2)


@unittest.skipUnless(torch.cuda.is_available(), "there is no GPU")
class CudaLossTest(LossTest):
    device = "cuda"

    def test_on_a_side_stream_behind_slow_work(self) -> None:
        flow = self.flow()
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            slow = torch.randn(8192, 8192, device=self.device)
            maps = [each + (slow @ slow).mean() for each in self.maps()]
            torch.manual_seed(3)
            loss = flow(maps)
            self.assert_near(loss, expected(flow, maps, seed=3)[0], FP32, 0.1)
