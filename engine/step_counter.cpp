#include "engine/step_counter.h"

#include "engine/launch.h"

namespace infoflow {

Tensor StepCounter::value_of(const Schedule& schedule) const {
  if (schedule.warmup == 0 && schedule.decay == Decay::constant) return Tensor::scalar(schedule.peak, step_.device());
  Tensor value = Tensor::empty({}, DType::f32, step_.device());
  launch(step_.device(), kernels::ScheduleValue{schedule, step_.in(), value.out()});
  return value;
}

void StepCounter::advance(const std::vector<Tensor>& scalars, const Tensor& history) const {
  require(scalars.size() <= kernels::kMaxStepValues, "a step can log at most {} values", kernels::kMaxStepValues);
  require(scalars.empty() || history.extent(-1) == std::ssize(scalars), "the history needs a column for each value");
  kernels::FinishStep call{.history = history.out(), .step = step_.out()};
  for (const Tensor& scalar : scalars) call.values[call.count++] = scalar.in();
  launch(step_.device(), call);
}

void StepCounter::collect(const Tensor& values, const Tensor& table) const {
  require(values.dtype() == DType::i32 && table.dtype() == DType::i32, "only i32 values can be collected");
  launch(step_.device(), kernels::StoreRow{.values = values.in(), .step = step_.in(), .table = table.out()});
}

}  // namespace infoflow
