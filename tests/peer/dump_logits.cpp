// dump_logits MODEL WEIGHTS IMAGES OUT: loads the weights as --init does. Writes its fp32 and bf16 logits for the NHWC
// tensor "images" to OUT, and its own weights to OUT.weights, for compare_zoo.py.
#include "models/pretrained.h"

namespace infoflow {
namespace {

void dump_logits(const std::string& name, const Path& weights, const Path& inputs, const Path& out) {
  const Device device = Target::choose("auto", "fp32").device;
  const HostTensor images = read_safetensors(inputs).tensors.at("images");
  Initializer initializer(device, {});
  const auto model = make_model(name, initializer, {images.shape.at(1), 1000});
  require(load_pretrained(*model, weights), "the head does not fit");
  const NoGradient no_gradient;
  TensorMap logits;
  for (const auto& [key, dtype] : {std::pair("fp32", DType::f32), {"bf16", DType::bf16}}) {
    const Tensor result = model->forward(cast(Tensor::from(images.values, images.shape, device), dtype), {}).logits;
    logits[key] = {result.shape(), result.to_floats()};
  }
  write_file(out, encode_safetensors({logits}));
  write_file(out.string() + ".weights", encode_safetensors({export_tensors(model->tensors())}));
}

}  // namespace
}  // namespace infoflow

int main(int argc, char** argv) {
  try {
    infoflow::require(argc == 5, "usage: dump_logits MODEL WEIGHTS IMAGES OUT");
    infoflow::dump_logits(argv[1], argv[2], argv[3], argv[4]);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
