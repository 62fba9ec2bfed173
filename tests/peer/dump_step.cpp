// dump_step RUN OUT: writes one fp32 step of a run (its batch, positions, logits, terms and gradients) for
// compare_step.py.
#include "ifm/open_run.h"

namespace infoflow {
namespace {

HostTensor on_host(const Tensor& tensor) {
  if (tensor.dtype() != DType::i32) return {tensor.shape(), tensor.to_floats()};
  const std::vector<int> values = tensor.to_ints();
  return {tensor.shape(), {values.begin(), values.end()}};
}

void dump_step(const Path& run_folder, const Path& out) {
  DataContext cache;
  const OpenRun run(run_folder, {{"precision", "fp32"}}, cache);
  const StepCounter& counter = run.learner.counter();
  const Batch batch = run.data->training_loader(run.settings.batch, run.settings.seed)->batch(counter);
  const ModelOutput output = run.learner.model().forward(batch.images, {});
  TensorMap tensors{
      {"images", on_host(batch.images)}, {"labels", on_host(batch.labels)}, {"logits", on_host(output.logits)}};

  std::vector<LossTerm> loss;
  for (const Term& term : run.learner.method().terms(run.learner.model(), batch, counter)) {
    tensors[term.info.name] = on_host(term.loss.value);
    if (!loss.empty()) {
      const int side = output.taps[loss.size() - 1].extent(1);
      const Draw draw{random_stream(run.settings.seed, term.info.name), counter.tensor(), run.target.device};
      tensors[term.info.name + ".positions"] =
          on_host(draw_positions(draw, run.settings.batch, run.settings.samples, {side, side}).pairs);
    }
    loss.push_back(term.loss);
  }
  backward(loss);
  for (const auto& parameters : {run.learner.model().parameters(), run.learner.method().parameters()}) {
    for (const NamedTensor& parameter : parameters) {
      Tensor gradient = gradient_of(*parameter.tensor);
      tensors.merge(export_tensors({{"gradient." + parameter.name, &gradient, parameter.flat_in_file}}));
    }
  }
  write_file(out, encode_safetensors({tensors}));
}

}  // namespace
}  // namespace infoflow

int main(int argc, char** argv) {
  try {
    infoflow::require(argc == 3, "usage: dump_step RUN OUT");
    infoflow::dump_step(argv[1], argv[2]);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
