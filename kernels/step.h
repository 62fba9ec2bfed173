// What changes from step to step lives in device memory, so that a recorded step can be replayed unchanged.
#pragma once

#include <array>
#include <cmath>

#include "kernels/random.h"

namespace infoflow::kernels {

enum class Decay : std::uint8_t { constant, linear, cosine };

// Rises linearly to `peak` over `warmup` steps, then decays towards zero at `steps`.
struct Schedule {
  float peak = 0.0F;
  Decay decay = Decay::constant;
  int warmup = 0, steps = 1;

  INFOFLOW_HD float at(int step) const {
    if (step < warmup) return peak * static_cast<float>(step + 1) / static_cast<float>(warmup);
    if (decay == Decay::constant) return peak;
    if (step >= steps) return 0.0F;
    const float progress = static_cast<float>(step - warmup) / static_cast<float>(steps - warmup);
    return peak * (decay == Decay::linear ? 1.0F - progress : 0.5F + 0.5F * cosf(3.141592654F * progress));
  }
};

struct ScheduleValue {
  static constexpr const char* name = "schedule_value";
  Schedule schedule;
  In step;
  Out value;

  void views(auto&& visit) { visit(step, value); }

  INFOFLOW_HD static int items() { return 1; }
  INFOFLOW_HD void compute(int /*item*/) const { *value.as() = schedule.at(current_step(step)); }
};

inline constexpr int kMaxStepValues = 24;

// Stores this step's scalars in row `step % rows` of history[rows, count], then advances the step.
struct FinishStep {
  static constexpr const char* name = "finish_step";
  std::array<In, kMaxStepValues> values;
  int count = 0;
  Out history, step;

  void views(auto&& visit) {
    for (int index = 0; index < count; ++index) visit(values[index]);
    visit(history, step);
  }

  INFOFLOW_HD void store(int index, int step_number) const {
    history.as()[step_number % (history.count / count) * count + index] = values[index].load(0);
  }
};

// Writes `values` as row `step` of the i32 `table`.
struct StoreRow {
  static constexpr const char* name = "store_row";
  In values, step;
  Out table;

  void views(auto&& visit) { visit(values, step, table); }

  INFOFLOW_HD int items() const { return values.count; }
  INFOFLOW_HD void compute(int item) const {
    const int index = current_step(step) * values.count + item;
    if (index < table.count) table.as<int>()[index] = values.as<int>()[item];
  }
};

}  // namespace infoflow::kernels
