#include "ifm/training/check.h"

#include <algorithm>

#include "ifm/hub/hub.h"
#include "ifm/settings/descent.h"
#include "ifm/settings/machine.h"
#include "ifm/training/catalogue.h"
#include "ifm/training/check_subject.h"
#include "ifm/training/recipe.h"
#include "models/pretrained.h"

namespace infoflow {
namespace {

using kernels::cpu::Isa;

// A result may differ by the precision's allowance, and by so many times what a jitter of the weights and
// the images does to it. That second part matters: at random weights, a deep network magnifies rounding a thousandfold
// in its gradients.
constexpr double kJitterFactor = 4;

struct Allowance {
  double values, gradients;
  float jitter;
};

Allowance allowance_for(const Target& target) {
  // Two roundings, since bf16 also rounds every layer's activations, which the jitter does not reach.
  if (target.dtype == DType::bf16) return {.values = 3e-2, .gradients = 1e-1, .jitter = 0x1p-7F};
  if (target.device.tf32) return {.values = 4e-3, .gradients = 3e-2, .jitter = 0x1p-10F};
  return {.values = 1e-4, .gradients = 1e-2, .jitter = 0x1p-16F};
}

TensorMap jittered(TensorMap tensors, float share) {
  for (auto& [name, tensor] : tensors) {
    for (float& value : tensor.values) value = jitter(value, share);
  }
  return tensors;
}

class Check {
 public:
  Check(CheckSubject& tested, CheckSubject& reference, Tensor image_jitter, CheckResult& result)
      : tested_(tested),
        reference_(reference),
        image_jitter_(std::move(image_jitter)),
        result_(result),
        allowance_(allowance_for(tested.target())) {}

  void step(int number) {
    const TensorMap state = tested_.state();
    const auto take = [&](CheckSubject& subject, const TensorMap& from, const Runner& run) {
      return subject.step(number, from, run);
    };
    compare(state, take);
  }

  void predict() { compare(tested_.weights(), &CheckSubject::predict); }

 private:
  // The tested side ends where one run from `start` leaves it.
  void compare(const TensorMap& start, const auto& observe) {
    const Runner as_in_training;
    const Runner call_by_call = [&](const Program& program) {
      cross_check(program, tested_.target().device, reference_.isa(), result_.calls);
    };
    // Only a run call by call can name a call that fails, so the check starts with one. Later it comes second, since
    // what it leaves in memory could hide a graph's missing edge.
    Observed stepwise;
    if (result_.calls.calls == 0) stepwise = std::invoke(observe, tested_, start, call_by_call);
    const Observed found = std::invoke(observe, tested_, start, as_in_training);
    if (stepwise.empty()) stepwise = std::invoke(observe, tested_, start, call_by_call);
    image_jitter_.assign(std::vector{0.0F});
    const Observed expected = std::invoke(observe, reference_, start, as_in_training);
    image_jitter_.assign(std::vector{allowance_.jitter});
    const Observed moved = std::invoke(observe, reference_, jittered(start, allowance_.jitter), as_in_training);
    for (std::size_t index = 0; index < found.size(); ++index) {
      const auto& [name, kind, values] = found[index];
      if (values != stepwise[index].values && result_.unrepeatable.empty()) result_.unrepeatable = name;
      if (kind == Quantity::Kind::state) continue;
      const auto distance = [&, least_size = kind == Quantity::Kind::losses ? 1 : 0](const Observed& other) {
        return relative_distance(other[index].values, expected[index].values, least_size);
      };
      const double allowed = kind == Quantity::Kind::gradients ? allowance_.gradients : allowance_.values;
      note({.name = name, .error = distance(found), .limit = allowed + kJitterFactor * distance(moved)});
    }
  }

  void note(const Difference& difference) {
    const auto earlier = std::ranges::find(result_.wholes, difference.name, &Difference::name);
    earlier == result_.wholes.end() ? result_.wholes.push_back(difference) : earlier->keep_worse(difference);
  }

  CheckSubject& tested_;
  CheckSubject& reference_;
  Tensor image_jitter_;  // the reference's
  CheckResult& result_;
  Allowance allowance_;
};

Isa reference_isa(const Target& tested) {
  if (tested.device.is_cuda()) return kernels::cpu::active_isa();
  require(kernels::cpu::active_isa() != Isa::portable || tested.dtype != DType::f32,
          "there is nothing to compare: with no GPU and no vector code, fp32 on this CPU is the reference itself. "
          "--precision bf16 checks bf16 against it");
  return Isa::portable;
}

std::string described(const Target& target, Isa isa) {
  const OnIsa chosen(isa);
  return target.description();
}

}  // namespace

std::string CheckResult::fault() const {
  if (calls.first_wrong) {
    return fmt::format("The first op that differs is {}, by {:.2g} where the limit is {:.2g}.", calls.first_wrong->name,
                       calls.first_wrong->error, calls.first_wrong->limit);
  }
  if (!failure.empty()) return fmt::format("The check could not finish, because {}.", failure);
  if (!unrepeatable.empty()) {
    return fmt::format("Each op agrees, but the {} change when the ops run together.", unrepeatable);
  }
  const auto wrong = std::ranges::find_if_not(wholes, &Difference::is_within_limit);
  return wrong == wholes.end() ? "" : fmt::format("Each op agrees, but the {} differ.", wrong->name);
}

CheckResult check_run(const Settings& chosen, DataContext& context, int most_steps) {
  require_one_source(normalized(chosen));
  const std::unique_ptr<Source> source = source_of(chosen).survey(chosen, {}, context);
  DataFacts facts = source->facts();
  const Settings rough = resolve_recipe(chosen, facts).settings;
  const Target target = prepare_machine(rough);
  const Isa isa = reference_isa(target);
  std::unique_ptr<Dataset> data = source->open(rough, target);
  facts.training_images = data->size(Part::train);
  CheckResult result{.settings = resolve_recipe(chosen, facts).settings,
                     .tested = target.description(),
                     .reference = described(Target{}, isa)};
  const Settings& settings = result.settings;
  const auto initialize = [&](const Network& network) {
    if (!is_pretrained(settings)) return;
    load_pretrained(network.model(),
                    weights_file(settings[kInit], {.cache = settings[kCache], .progress = context.watch.progress}));
  };
  CheckSubject tested(settings, std::move(data), kernels::cpu::active_isa(), initialize);
  const Tensor image_jitter = Tensor::scalar(0.0F, Device::cpu());
  CheckSubject reference(settings, source->open(rough, Target{}), isa, initialize, image_jitter);

  Check check(tested, reference, image_jitter, result);
  const int steps = std::min(most_steps, steps_of(settings));
  try {
    for (; result.steps < steps; ++result.steps) {
      check.step(result.steps);
      context.watch.progress("Checking", result.steps + 1, steps + 1);
    }
    check.predict();
    context.watch.progress("Checking", steps + 1, steps + 1);
  } catch (const std::runtime_error& error) {
    result.failure = error.what();
  }
  return result;
}

}  // namespace infoflow
