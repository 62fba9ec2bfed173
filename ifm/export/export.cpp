#include "ifm/export/export.h"

#include <nlohmann/json.hpp>

#include "ifm/export/preprocessing.h"
#include "ifm/export/translation.h"
#include "ifm/run/folder.h"
#include "ifm/run/stored_run.h"

namespace infoflow {
namespace {

// The head's name is empty for the model's own.
onnx::File file_of(const Network& network, const std::string& head, const Schema& schema) {
  const Preprocessing& input = schema.input;
  const onnx::Port image = onnx::image_port(input);
  const auto forward = [&](const Tensor& images) {
    const ModelOutput output = network.forward({.images = images});
    return head.empty() ? output.logits : network.head(head)(output.features);
  };
  const onnx::Value logits = onnx::translate(forward, onnx::preprocess(image, input), {input.size, input.size, 3});
  std::string classes = json_text(schema.label.values);
  classes.pop_back();  // the end of the line
  return {.input = image,
          .outputs = {{.name = "probabilities",
                       .description = "In the order of the metadata 'classes'",
                       .shape = {"batch", schema.classes()},
                       .value = onnx::node("Softmax", {logits})},
                      {.name = "logits",
                       .description = "What the softmax is given",
                       .shape = {"batch", schema.classes()},
                       .value = logits}},
          .metadata = {{"classes", classes},
                       {"fit", input.fit == Preprocessing::Fit::centre ? "centre" : "stretch"},
                       {"resize", std::to_string(input.resize)},
                       {"background", std::to_string(input.background)}}};
}

}  // namespace

Exported export_onnx(const ExportRequest& request) {
  // No file of any run has this ending, so none is ever replaced.
  require<UsageError>(request.out.extension() == ".onnx", "--out must name a file that ends in .onnx, not '{}'",
                      request.out.string());
  const StoredRun run(request.run, {{"device", "cpu"}, {"precision", "fp32"}});
  const std::string name = request.weights.empty() ? run.default_weights() : request.weights;
  const WeightsName chosen = WeightsName::parse(name, run.heads());
  const StoredWeights weights = run.read(chosen.weights);
  const Schema schema = run.schema();
  onnx::File file = file_of(run.network(weights, schema), chosen.head, schema);
  file.name = run.settings()[kModel];
  file.metadata["model"] = file.name;
  file.metadata["weights"] = name;
  write_file(request.out, file.bytes());
  return {.weights = name,
          .step = weights.step,
          .takes_bytes = file.input.type == onnx::Type::u8,
          .input = file.input.description};
}

}  // namespace infoflow
