// dump_ops FOLDER: for compare_onnx.py, a graph with the translations and layouts that no model of the zoo reaches. It
// writes ops.onnx, the input, and our result for each output, the last two as raw fp32.
#include "engine/files.h"
#include "engine/transformer_ops.h"
#include "ifm/export/file.h"
#include "ifm/export/translation.h"

namespace infoflow {
namespace {

using Function = std::function<Tensor(const Tensor&)>;

constexpr int kImages = 3, kHeight = 6, kWidth = 5, kChannels = 4;

Tensor normal(const Shape& shape) { return random_normal({.random = random_stream(1, to_string(shape))}, shape); }

std::map<std::string, Function> functions() {
  const Tensor row = normal({kChannels});
  const Tensor column = normal({kHeight, 1, 1});
  const Tensor weight = normal({2, kChannels});
  return {
      {"arithmetic", [=](const Tensor& x) { return (row - x) / (exp(x) + sigmoid(column)) * affine(x, 0.5F, 1.0F); }},
      {"functions", [](const Tensor& x) { return log(sqrt(softplus(x))) + leaky_relu(tanh(x), 0.3F) + gelu(x); }},
      {"rearranging",
       [](const Tensor& x) {
         return permute(flip(rotate(x, 2, 2), 1), {0, 2, 3, 1});
       }},
      {"sums", [](const Tensor& x) { return sum(x, 1) + mean(x, 3); }},
      {"pooling",
       [](const Tensor& x) { return average_pool2d(x, {.height = 3, .width = 2, .stride = 2, .padding = 1}); }},
      {"rows",
       [=](const Tensor& x) {
         return linear(layer_scale(layer_norm(x, row, row, 1e-3F, DType::f32), row, x), weight);
       }},
      {"ranks", [](const Tensor& x) { return rank_mask(relu(x), 1, 3); }},  // with ties
      {"constant_part", [=](const Tensor& x) {
         return concatenate({x, Tensor::zeros({x.extent(0), kHeight, 1, 1}, DType::f32, x.device()) + row}, 2);
       }}};
}

void write_floats(const Path& path, const Tensor& tensor) {
  const std::vector<float> values = tensor.to_floats();
  write_file(path, {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)});
}

void dump(const Path& folder) {
  const Tensor images = normal({kImages, kHeight, kWidth, kChannels});
  write_floats(folder / "images", images);
  onnx::File file{
      .name = "ops",
      .input = {.name = "image", .shape = {"batch", kHeight, kWidth, kChannels}, .value = onnx::Value(onnx::Node{})}};
  const auto add = [&](const std::string& name, const Function& function) {
    const Function flat = [&](const Tensor& x) { return function(x).reshape({x.extent(0), -1}); };
    const Tensor result = flat(images);
    write_floats(folder / name, result);
    file.outputs.push_back({.name = name,
                            .shape = {"batch", result.extent(1)},
                            .value = onnx::translate(flat, file.input.value, {kHeight, kWidth, kChannels})});
  };
  for (const auto& [name, function] : functions()) {
    add(name, function);
    add(name + "_on_planes", [&then = function](const Tensor& x) { return then(max_pool2d(x, {})); });
  }
  write_file(folder / "ops.onnx", file.bytes());
}

}  // namespace
}  // namespace infoflow

int main(int count, char** arguments) try {
  infoflow::require(count == 2, "usage: dump_ops FOLDER");
  infoflow::dump(arguments[1]);
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
