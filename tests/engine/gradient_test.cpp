// Every op's backward pass against finite differences of its forward pass.
#include <numeric>

#include "engine/ops.h"
#include "engine/transformer_ops.h"
#include "ifm/information_flow.h"
#include "tests/support.h"

namespace infoflow {
namespace {

using Inputs = std::vector<Tensor>;

class Gradient : public DeviceTest {
 protected:
  // The op is used twice, so that each gradient is both written and added to.
  void check(const char* name, const std::vector<Shape>& shapes, const std::function<Tensor(const Inputs&)>& op) {
    SCOPED_TRACE(name);
    Inputs inputs;
    for (const Shape& shape : shapes) inputs.push_back(with_gradient(normal(shape)));
    const Tensor weights = normal(op(inputs).shape());
    backward(sum(affine(op(inputs), 0.25F) * weights) + sum(affine(op(inputs), 0.75F) * weights));
    const auto loss = [&] {
      const std::vector<float> values = op(inputs).to_floats();
      return std::inner_product(values.begin(), values.end(), weights.to_floats().begin(), 0.0);
    };
    for (const Tensor& input : inputs) {
      EXPECT_LT(relative_error(gradient_of(input).to_floats(), differences(input, loss)), 5e-3);
    }
  }

  Tensor ints(const std::vector<int>& values, const Shape& shape) const { return Tensor::from(values, shape, device); }

 private:
  static std::vector<float> differences(const Tensor& input, const std::function<double()>& loss) {
    constexpr float kStep = 0x1p-10F;
    std::vector<float> values = input.to_floats();
    std::vector<float> slopes;
    for (float& value : values) {
      const float centre = value;
      const auto at = [&](float moved) {
        value = moved;
        input.assign(values);
        return loss();
      };
      slopes.push_back(static_cast<float>((at(centre + kStep) - at(centre - kStep)) / (2 * kStep)));
      value = centre;
    }
    input.assign(values);
    return slopes;
  }
};
ON_EACH_DEVICE(Gradient);

Tensor positive(const Tensor& x) { return affine(x * x, 1.0F, 0.5F); }

TEST_P(Gradient, Elementwise) {
  for (const std::vector<Shape>& shapes :
       std::vector<std::vector<Shape>>{{{2, 3}, {2, 3}}, {{2, 3, 4}, {4}}, {{3, 1, 2, 1}, {2, 1, 4}}, {{}, {5}}}) {
    check("add", shapes, [](const Inputs& in) { return in[0] + in[1]; });
    check("subtract", shapes, [](const Inputs& in) { return in[0] - in[1]; });
    check("multiply", shapes, [](const Inputs& in) { return in[0] * in[1]; });
    check("divide", shapes, [](const Inputs& in) { return in[0] / positive(in[1]); });
    check("add_leaky_relu", shapes, [](const Inputs& in) { return add_leaky_relu(in[0], in[1], 0.2F); });
  }
  check("one tensor twice", {{4}}, [](const Inputs& in) { return in[0] + in[0] + in[0]; });
  check("exp", {{9}}, [](const Inputs& in) { return exp(in[0]); });
  check("log", {{9}}, [](const Inputs& in) { return log(positive(in[0])); });
  check("sqrt", {{9}}, [](const Inputs& in) { return sqrt(positive(in[0])); });
  check("sigmoid", {{9}}, [](const Inputs& in) { return sigmoid(in[0]); });
  check("tanh", {{9}}, [](const Inputs& in) { return tanh(in[0]); });
  check("softplus", {{9}}, [](const Inputs& in) { return softplus(in[0]); });
  check("relu", {{9}}, [](const Inputs& in) { return relu(in[0]); });
}

TEST_P(Gradient, RearrangingAndReducing) {
  check("permute", {{2, 3, 4}}, [](const Inputs& in) { return permute(in[0], {2, 0, 1}).reshape({-1}); });
  check("slice", {{2, 5, 3}}, [](const Inputs& in) { return slice(in[0], 1, 1, 4); });
  check("rotate", {{2, 5, 3}}, [](const Inputs& in) { return rotate(in[0], 1, 2); });
  check("flip", {{2, 5, 3}}, [](const Inputs& in) { return flip(in[0], -1); });
  check("concatenate", {{2, 1, 3}, {2, 4, 3}}, [](const Inputs& in) { return concatenate({in[0], in[1], in[0]}, 1); });
  check("sum", {{2, 5, 3}}, [](const Inputs& in) { return sum(in[0], 1) * sum(in[0]); });
  check("mean", {{2, 5, 3}}, [](const Inputs& in) { return mean(in[0], -1) * mean(in[0]); });
}

TEST_P(Gradient, Layers) {
  check("linear", {{2, 3, 5}, {4, 5}, {4}}, [](const Inputs& in) { return linear(in[0], in[1], in[2]); });
  check("wide linear", {{17, 18}, {19, 18}}, [](const Inputs& in) { return linear(in[0], in[1]); });
  check("conv2d", {{1, 3, 3, 9}, {9, 3, 3, 9}}, [](const Inputs& in) { return conv2d(in[0], in[1], {.padding = 1}); });
  check("strided conv2d", {{2, 5, 6, 2}, {3, 2, 3, 2}}, [](const Inputs& in) { return conv2d(in[0], in[1], {2, 1}); });
  check("global_average_pool", {{2, 3, 2, 2}}, [](const Inputs& in) { return global_average_pool(in[0]); });
  check("residual batch_norm", {{2, 3, 2, 2}, {2}, {2}}, [&](const Inputs& in) {
    const Moments running{Tensor::zeros({2}, DType::f32, device), Tensor::zeros({2}, DType::f32, device)};
    const Tensor shortcut = tanh(in[0]);
    const Tensor first = batch_norm(shortcut * shortcut, in[1], in[2], running, {.slope = 0.3F, .residual = shortcut});
    return first + batch_norm(first, in[1], in[2], running, {.slope = 0.3F, .residual = first});
  });
  check("max_pool2d", {{1, 5, 4, 2}}, [](const Inputs& in) { return max_pool2d(in[0], {3, 3, 2, 1}); });
  check("average_pool2d", {{1, 5, 4, 2}}, [](const Inputs& in) { return average_pool2d(in[0], {3, 2, 1, 1}); });
  for (const NormOptions& options :
       {NormOptions{}, {.slope = 0.2F, .pool = true}, {.training = false, .slope = 0.0F}}) {
    check("batch_norm", {{2, 3, 4, 3}, {3}, {3}}, [&](const Inputs& in) {
      return batch_norm(in[0], in[1], in[2],
                        {Tensor::zeros({3}, DType::f32, device), Tensor::from(std::vector{1.F, 2.F, 3.F}, {3}, device)},
                        options);
    });
  }
}

TEST_P(Gradient, Resizing) {
  for (const bool align_corners : {false, true}) {
    check("upsample_bilinear", {{2, 2, 3, 2}}, [&](const Inputs& in) {
      return upsample_bilinear(in[0], {5, 4, align_corners});
    });
    check("sample_features", {{2, 2, 3, 2}}, [&](const Inputs& in) {
      return sample_features(in[0], {5, 4, align_corners}, ints({0, 7, 7, 19, 3, 10}, {2, 3}));
    });
  }
}

TEST_P(Gradient, Transformer) {
  check("layer_norm", {{2, 3, 5}, {5}, {5}},
        [](const Inputs& in) { return layer_norm(in[0], in[1], in[2], 1e-6F, DType::f32); });
  check("gelu", {{19}}, [](const Inputs& in) { return gelu(in[0]); });
  check("layer_scale", {{2, 3, 5}, {5}, {2, 3, 5}}, [](const Inputs& in) { return layer_scale(in[0], in[1], in[2]); });
  check("resize_bicubic", {{2, 5, 3, 2}}, [](const Inputs& in) { return resize_bicubic(in[0], 3, 4); });
  check("attention", {{2, 3, 48}}, [](const Inputs& in) { return attention(in[0], 2); });
  check("fused_linear", {{3, 4}, {2, 4}, {2}, {2, 4}, {2}, {4}}, [](const Inputs& in) {
    return fused_linear(in[0], {{in[1], in[2]}, {in[3], in[4]}}, {.gelu = true, .scale = in[5], .residual = in[0]});
  });
}

TEST_P(Gradient, CriticsAndLosses) {
  const auto weights = [](const Inputs& in) { return CriticWeights{{in[2], in[4], in[6]}, {in[3], in[5], in[7]}}; };
  const std::vector<Shape> shapes{{3, 2}, {3, 2, 3}, {4, 5}, {4}, {3, 4}, {3}, {1, 3}, {1}};
  check("pair_critic", shapes, [&](const Inputs& in) { return pair_critic(in[0], in[1], weights(in)); });
  check("composed_critic", shapes, [&](const Inputs& in) {
    return composed_critic(in[0].reshape({3, 1, 2}), in[1], weights(in));
  });
  for (const Bound bound : {Bound::jsd, Bound::sigmoid_log, Bound::printed, Bound::dv, Bound::nwj}) {
    check("information_bound", {{5, 2}}, [&](const Inputs& in) { return information_bound(in[0], bound); });
  }
  check("info_nce", {{2, 3, 3}}, [](const Inputs& in) { return info_nce(in[0]); });
  check("cross_entropy", {{3, 4}}, [&](const Inputs& in) { return cross_entropy(in[0], ints({3, 0, 1}, {3})); });
  const CrossEntropyOptions options{.weights = positive(normal({3})), .smoothing = 0.2F};
  check("weighted cross_entropy", {{3, 4}}, [&](const Inputs& in) {
    return cross_entropy(in[0], ints({3, 0, 1}, {3}), options);
  });
  check("row_cross_entropy", {{3, 4}}, [&](const Inputs& in) {
    return row_cross_entropy(in[0], ints({3, 0, 1}, {3}));
  });
}

}  // namespace
}  // namespace infoflow
