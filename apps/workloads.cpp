#include "apps/workloads.h"

#include <algorithm>
#include <random>

#include "ifm/analysis/predictor.h"
#include "ifm/data/stored_images.h"
#include "ifm/methods/flows.h"
#include "ifm/settings/descent.h"
#include "ifm/settings/machine.h"
#include "ifm/training/learner.h"
#include "ifm/training/recipe.h"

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
                           {"momentum", "0.9"},
                           {"init", "none"}};

// The step of --method ifm on people's own images.
const Overrides kViewsStep{{"flows", "views"},     {"swap", "patches,frequencies,colour"},
                           {"ifm-weight", "0.5"},  {"critic", "128"},
                           {"optimizer", "adamw"}, {"smoothing", "0.2"},
                           {"flip", "true"}};

// As the peer's: ten classes of noise, on the device.
std::unique_ptr<Dataset> noise_images(const Settings& settings, const Target& target) {
  constexpr int kImages = 512;
  const int side = settings[kSize];
  ImageSet set{.schema = {.label = {.name = "label", .values = Names(10)}, .input = {.size = side, .resize = side}},
               .read = [](int record, std::span<std::uint8_t> pixels) {
                 std::ranges::generate(pixels, [random = std::minstd_rand(record + 1)]() mutable { return random(); });
               }};
  for (int record = 0; record < kImages; ++record) set.parts[0].push_back({.record = record, .label = record % 10});
  return make_stored_images(std::move(set), kMaxElements, target);
}

Workload training_step(const Settings& settings, const Target& target) {
  struct Owner {
    DataContext context;
    std::unique_ptr<Dataset> data;
    std::unique_ptr<Learner> learner;
  };
  const auto owner = std::make_shared<Owner>();
  owner->data =
      settings[kData].empty() ? open_dataset(settings, target, owner->context) : noise_images(settings, target);
  owner->data->loader(owner->data->training_stream(1, 0));  // puts the data on the device
  const std::size_t before = allocated_bytes();
  owner->learner = std::make_unique<Learner>(settings, *owner->data, owner->context.watch);
  Program& step = owner->learner->staged_step(0);
  return {.program = {owner, &step}, .peak_bytes = allocated_bytes() - before};
}

// From decoded images to logits, in the pieces that ifm predict takes.
Workload prediction(const Settings& settings, const Target& target) {
  const Schema schema = noise_images(settings, target)->schema();
  const std::size_t before = allocated_bytes();
  const Network network(settings, schema, {}, target);
  network.model().freeze(target.dtype);
  const int piece = inference_batch(target.device, schema.input.size, settings[kBatch]);
  const auto pass =
      std::make_shared<Pass>(network, std::make_unique<SquareLoader>(piece, schema.input, target),
                             Pass::Options{.examples = piece, .batch = piece, .use_graph = settings[kGraph]});
  return {.program = {pass, &pass->program()},
          .peak_bytes = allocated_bytes() - before,
          .repeats = ceil_div(settings[kBatch], piece)};
}

Tensor random_map(const Target& target, const Shape& shape) {
  return with_gradient(random_normal(
      {.random = {.stream = static_cast<std::uint32_t>(shape[1])}, .device = target.device}, shape, target.dtype));
}

Workload recorded(const Settings& settings, const Target& target, const std::function<void()>& step) {
  const auto program = std::make_shared<Program>(target.device, step, settings[kGraph]);
  return {.program = program, .peak_bytes = program->arena_bytes()};
}

// From block 1 to block 2, forward and backward.
Workload one_flow(const Settings& settings, const Target& target) {
  Initializer initializer(target.device, {});
  const Flow flow(initializer, 32, 64, flow_options(settings));
  const Tensor fine = random_map(target, {settings[kBatch], 16, 16, 32});
  const Tensor coarse = random_map(target, {settings[kBatch], 8, 8, 64});
  return recorded(settings, target, [&] { backward(flow(fine, coarse, {.device = target.device})); });
}

// Forward and backward, on maps far larger than any cache.
Workload upsampling(const Settings& settings, const Target& target) {
  const int images = target.device.is_cuda() ? 256 : 64;
  const Tensor x = random_map(target, {images, 64, 64, 64});
  const Tensor dy = random_map(target, {images, 128, 128, 64});
  return recorded(settings, target, [&] { upsample_bilinear(x, {.height = 128, .width = 128}).node()->backward(dy); });
}

struct Entry {
  std::string name;
  Overrides changes;
  Workload (*make)(const Settings&, const Target&);
};

Overrides on_noise(const char* model, const char* size, const char* batch, const char* method = "ifm") {
  return {{"data", "noise"}, {"model", model}, {"size", size}, {"batch", batch}, {"method", method}};
}

const std::array<Entry, 16> kWorkloads{{
    {.name = "erm", .changes = {{"method", "erm"}}, .make = training_step},
    {.name = "small", .changes = {{"batch", "32"}}, .make = training_step},
    {.name = "paper", .make = training_step},
    {.name = "large", .changes = {{"batch", "1024"}, {"samples", "64"}}, .make = training_step},
    {.name = "flow", .make = one_flow},
    {.name = "upsample", .make = upsampling},
    {.name = "views", .changes = merged(on_noise("cnn4", "32", "64"), kViewsStep), .make = training_step},
    {.name = "resnet-32", .changes = on_noise("resnet18-small", "32", "128"), .make = training_step},
    {.name = "resnet-224", .changes = on_noise("resnet18", "224", "32"), .make = training_step},
    {.name = "resnet-32-erm", .changes = on_noise("resnet18-small", "32", "128", "erm"), .make = training_step},
    {.name = "resnet-224-erm", .changes = on_noise("resnet18", "224", "32", "erm"), .make = training_step},
    {.name = "resnet50-224", .changes = on_noise("resnet50", "224", "32"), .make = training_step},
    {.name = "predict-1", .changes = on_noise("resnet18", "224", "1"), .make = prediction},
    {.name = "predict-256", .changes = on_noise("resnet18", "224", "256"), .make = prediction},
    {.name = "dinov2-small", .changes = on_noise("dinov2-small", "224", "8", "erm"), .make = prediction},
    {.name = "dinov2-base", .changes = on_noise("dinov2-base", "224", "8", "erm"), .make = prediction},
}};

}  // namespace

std::vector<std::string> workload_names(bool with_resnets) {
  std::vector<std::string> names;
  for (const Entry& entry : kWorkloads) {
    if (with_resnets || !entry.changes.contains("data")) names.push_back(entry.name);
  }
  return names;
}

Workload make_workload(const std::string& name, const Overrides& overrides, const Target& target) {
  const Entry& entry = *std::ranges::find(kWorkloads, name, &Entry::name);
  // The flags are for those of the workloads on which they have an effect.
  Settings chosen(merged(merged(kPaperStep, entry.changes), overrides));
  for (auto& [key, value] : chosen.entries) value.origin = Origin::stored;
  return entry.make(resolve_recipe(chosen).settings, target);
}

}  // namespace infoflow
