// dump_vit MODEL WIDTH DEPTH WEIGHTS BATCH OUT: loads the weights as --init does, for compare_vit.py. BATCH has the
// NHWC "images" and their "labels". OUT gets each precision's and pooling's results, and OUT.weights the model's
// weights.
#include "engine/program.h"
#include "models/pretrained.h"

namespace infoflow {
namespace {

constexpr int kClasses = 5;

// The frozen model, replayed as prediction does it.
TensorMap predictions(const Model& model, const Tensor& images) {
  model.freeze(images.dtype());
  const NoGradient no_gradient;
  ModelOutput output;
  Program forward(images.device(), [&] { output = model.forward(images, {}); });
  forward.run();
  const auto host = [](const Tensor& tensor) { return HostTensor{tensor.shape(), tensor.to_floats()}; };
  return {{"logits", host(output.logits)},
          {"features", host(output.features)},
          {"scene", host(output.scene)},
          {"first_tap", host(output.taps.at(1))},
          {"last_tap", host(output.taps.back())}};
}

TensorMap gradients(const Model& model, const Tensor& images, const Tensor& labels) {
  backward(cross_entropy(model.forward(images, {.training = true}).logits, labels));
  TensorMap all;
  for (NamedTensor named : model.parameters()) {
    Tensor gradient = gradient_of(*named.tensor);
    named.tensor = &gradient;
    all.merge(export_tensors({named}));
  }
  return all;
}

void dump_vit(const std::string& name, ModelOptions options, const Path& weights, const Path& inputs, const Path& out) {
  const Device device = Target::choose("auto", "fp32").device;
  const TensorMap batch = read_safetensors(inputs).tensors;
  const HostTensor& pixels = batch.at("images");
  const HostTensor& classes = batch.at("labels");
  const Tensor labels =
      Tensor::from(std::vector<int>(classes.values.begin(), classes.values.end()), classes.shape, device);
  options.side = pixels.shape.at(1);
  TensorMap results;
  for (const auto& [precision, dtype] : {std::pair("fp32", DType::f32), {"bf16", DType::bf16}}) {
    const Tensor images = cast(Tensor::from(pixels.values, pixels.shape, device), dtype);
    for (const char* pooling : {"mean", "subject"}) {
      options.pooling = pooling;
      Initializer initializer(device, {});
      const auto model = make_model(name, initializer, options);
      load_pretrained(*model, weights);
      if (results.empty())
        write_file(out.string() + ".weights", encode_safetensors({export_tensors(model->tensors())}));
      TensorMap own = gradients(*model, images, labels);
      own.merge(predictions(*model, images));
      for (auto& [key, tensor] : own) results[fmt::format("{}/{}/{}", precision, pooling, key)] = std::move(tensor);
    }
  }
  write_file(out, encode_safetensors({results}));
}

}  // namespace
}  // namespace infoflow

int main(int argc, char** argv) {
  using namespace infoflow;
  try {
    require(argc == 7, "usage: dump_vit MODEL WIDTH DEPTH WEIGHTS BATCH OUT");
    dump_vit(argv[1], {.classes = kClasses, .width = std::stoi(argv[2]), .depth = std::stoi(argv[3])}, argv[4], argv[5],
             argv[6]);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
