#include "apps/workloads.h"

#include <algorithm>

#include "ifm/information_flow.h"
#include "ifm/learner.h"

namespace infoflow {
namespace {

const Overrides kPaperStep{{"method", "ifm"},
                           {"batch", "128"},
                           {"samples", "16"},
                           {"objective", "jsd"},
                           {"ifm-weight", "100"},
                           {"flow-weights", ""},
                           {"ifm-warmup", "0"},
                           {"taps", ""},
                           {"critic", "256,128,64"},
                           {"reach", "0"},
                           {"critic-rate", "0.001"},
                           {"optimizer", "sgd"},
                           {"learning-rate", "0.001"},
                           {"schedule", "constant"},
                           {"warmup", "0"},
                           {"weight-decay", "0.0005"},
                           {"clip", "0"},
                           {"momentum", "0.9"}};

Workload training_step(const Settings& settings, const Target& target) {
  DataCache cache;
  const Dataset data(settings, target, cache);
  const std::size_t before = allocated_bytes();
  const auto learner = std::make_shared<Learner>(settings, data, target);
  Program& step = learner->step();  // which keeps the data's memory alive
  return {{learner, &step}, allocated_bytes() - before};
}

Tensor random_map(const Target& target, const Shape& shape) {
  return with_gradient(
      random_normal({{.stream = static_cast<std::uint32_t>(shape[1])}, {}, target.device}, shape, target.dtype));
}

Workload recorded(const Settings& settings, const Target& target, const std::function<void()>& step) {
  const auto program = std::make_shared<Program>(target.device, step, settings.graph);
  return {program, program->arena_bytes()};
}

// From block 1 to block 2, forward and backward.
Workload one_flow(const Settings& settings, const Target& target) {
  Initializer initializer(target.device, {});
  const Flow flow(initializer, 32, 64, {settings.objective, settings.samples, settings.critic});
  const Tensor fine = random_map(target, {settings.batch, 16, 16, 32});
  const Tensor coarse = random_map(target, {settings.batch, 8, 8, 64});
  return recorded(settings, target, [&] { backward(flow(fine, coarse, {.device = target.device})); });
}

// Forward and backward, on maps far larger than any cache.
Workload upsampling(const Settings& settings, const Target& target) {
  const int images = target.device.is_cuda() ? 256 : 64;
  const Tensor x = random_map(target, {images, 64, 64, 64});
  const Tensor dy = random_map(target, {images, 128, 128, 64});
  return recorded(settings, target, [&] { upsample_bilinear(x, {128, 128}).node()->backward(dy); });
}

struct Entry {
  std::string name;
  Overrides changes;
  Workload (*make)(const Settings&, const Target&);
};

const std::array<Entry, 6> kWorkloads{{
    {"erm", {{"method", "erm"}}, training_step},
    {"small", {{"batch", "32"}}, training_step},
    {"paper", {}, training_step},
    {"large", {{"batch", "1024"}, {"samples", "64"}}, training_step},
    {"flow", {}, one_flow},
    {"upsample", {}, upsampling},
}};

}  // namespace

std::vector<std::string> workload_names() {
  std::vector<std::string> names(kWorkloads.size());
  std::ranges::transform(kWorkloads, names.begin(), &Entry::name);
  return names;
}

Workload make_workload(const std::string& name, const Overrides& overrides, const Target& target) {
  const Entry& entry = *std::ranges::find(kWorkloads, name, &Entry::name);
  return entry.make(resolve_settings(merged(merged(kPaperStep, entry.changes), overrides)), target);
}

}  // namespace infoflow
