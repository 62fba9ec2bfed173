// dump_step RUN OUT: writes one fp32 step of a run (its batch, positions, logits, terms and gradients) for
// compare_step.py.
#include "ifm/methods/flows.h"
#include "ifm/run/checkpoint.h"
#include "ifm/run/stored_run.h"
#include "ifm/settings/descent.h"
#include "ifm/training/learner.h"

namespace infoflow {
namespace {

HostTensor on_host(const Tensor& tensor) {
  if (tensor.dtype() != DType::i32) return {tensor.shape(), tensor.to_floats()};
  const std::vector<int> values = tensor.to_ints();
  return {tensor.shape(), {values.begin(), values.end()}};
}

void dump_step(const Path& run_folder, const Path& out) {
  DataContext context;
  const StoredRun run(run_folder, {{"precision", "fp32"}});
  const Settings& settings = run.settings();
  const std::unique_ptr<Dataset> data = run.open_own_data(context);
  Learner learner(settings, *data, context.watch);
  import_tensors(learner.state(), Checkpoint::read(run_folder).state, kStateFile);
  const StepCounter& counter = learner.counter();
  const Batch batch = data->loader(data->training_stream(settings[kBatch], settings[kSeed]))->batch(counter);
  const ModelOutput output = learner.network().forward(batch);
  TensorMap tensors{
      {"images", on_host(batch.images)}, {"labels", on_host(batch.labels)}, {"logits", on_host(output.logits)}};

  std::vector<LossTerm> loss;
  for (const Term& term : learner.method().loss(batch, counter).terms) {
    tensors[term.info.name] = on_host(term.loss.value);
    if (!loss.empty()) {
      const int side = output.taps[loss.size() - 1].extent(1);
      const Draw draw{.random = random_stream(settings[kSeed], term.info.name),
                      .step = counter.tensor(),
                      .device = run.target().device};
      tensors[term.info.name + ".positions"] =
          on_host(draw_positions(draw, settings[kBatch], flow_options(settings).samples, {side, side}).pairs);
    }
    loss.push_back(term.loss);
  }
  backward(loss);
  for (const auto& parameters : {learner.network().model().parameters(), learner.method().parameters()}) {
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
