#include "apps/workloads.h"

#include <algorithm>
#include <random>

#include "ifm/data/stored_images.h"
#include "ifm/information_flow.h"
#include "ifm/predictor.h"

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

// As the peer's: ten classes of noise, on the device.
std::unique_ptr<Dataset> noise_images(const Settings& settings, const Target& target) {
  constexpr int kImages = 512;
  ImageStore store{
      .schema = {.label = {"label", std::vector<std::string>(10)}, .input = {settings.size, settings.size}},
      .read = [](int record, std::span<std::uint8_t> pixels) {
        std::ranges::generate(pixels, [random = std::mt19937(record)]() mutable { return random(); });
      }};
  for (int record = 0; record < kImages; ++record) store.parts[0].push_back({record, record % 10, 0});
  return make_stored_images(std::move(store), settings, target);
}

Workload training_step(const Settings& settings, const Target& target) {
  struct Owner {
    std::unique_ptr<Dataset> data;
    std::unique_ptr<Learner> learner;
  };
  DataContext context;
  const auto owner = std::make_shared<Owner>(settings.data.empty() ? open_dataset(settings, target, context)
                                                                   : noise_images(settings, target));
  owner->data->training_loader(1, 0);  // puts the data on the device
  const std::size_t before = allocated_bytes();
  owner->learner = std::make_unique<Learner>(settings, *owner->data, target);
  Program& step = owner->learner->staged_step(0);
  return {{owner, &step}, allocated_bytes() - before};
}

// From decoded images to logits, in the pieces that ifm predict takes.
Workload prediction(const Settings& settings, const Target& target) {
  const std::unique_ptr<Dataset> data = noise_images(settings, target);
  const std::size_t before = allocated_bytes();
  const std::unique_ptr<Model> model = make_model(settings, data->schema(), target);
  model->freeze(target.dtype);
  const Preprocessing& input = data->schema().input;
  const int piece = inference_batch(target.device, input.size, settings.batch);
  const Tensor records = Tensor::zeros({piece, record_pitch(input)}, DType::u8, target.device);
  const auto program = std::make_shared<Program>(
      target.device, [&] { classify_records(*model, input, target, records); }, settings.graph);
  return {program, allocated_bytes() - before, ceil_div(settings.batch, piece)};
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
  const Flow flow(initializer, 32, 64,
                  {.objective = settings.objective,
                   .samples = settings.samples,
                   .critic = settings.critic,
                   .reach = settings.reach});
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

Overrides resnet(const char* model, const char* size, const char* batch, const char* method = "ifm") {
  return {{"data", "noise"}, {"model", model}, {"size", size}, {"batch", batch}, {"method", method}};
}

const std::array<Entry, 12> kWorkloads{{
    {"erm", {{"method", "erm"}}, training_step},
    {"small", {{"batch", "32"}}, training_step},
    {"paper", {}, training_step},
    {"large", {{"batch", "1024"}, {"samples", "64"}}, training_step},
    {"flow", {}, one_flow},
    {"upsample", {}, upsampling},
    {"resnet-32", resnet("resnet18-small", "32", "128"), training_step},
    {"resnet-224", resnet("resnet18", "224", "32"), training_step},
    {"resnet-32-erm", resnet("resnet18-small", "32", "128", "erm"), training_step},
    {"resnet-224-erm", resnet("resnet18", "224", "32", "erm"), training_step},
    {"predict-1", resnet("resnet18", "224", "1"), prediction},
    {"predict-256", resnet("resnet18", "224", "256"), prediction},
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
  return entry.make(resolve_settings(merged(merged(kPaperStep, entry.changes), overrides)), target);
}

}  // namespace infoflow
