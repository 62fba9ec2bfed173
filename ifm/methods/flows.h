// The flows that a run's settings ask for between a model's taps, as terms of a loss.
#pragma once

#include "ifm/flow/view_flow.h"
#include "ifm/information_flow.h"
#include "ifm/methods/method.h"

namespace infoflow {

extern const Setting<double> kIfmWeight, kCriticRate;
extern const Setting<Names> kTaps;

// All of the flows' settings but their weight, for a method that has flows unless `why_idle` says otherwise.
SettingGroup flow_settings(WhyIdle why_idle = {});
FlowOptions flow_options(const Settings& settings);
// Whether the flows join two views of each image, and not the layers within one.
bool is_across_views(const Settings& settings);
std::string unless_across_views(const Settings& settings);
// infonce, which draws no marginals, or dv if a setting says how to draw them.
std::string usual_objective(const Settings& settings);
// By --flows or, without that, by a setting that is made for them.
bool asks_for_layer_flows(const Settings& settings);

class Flows : public Module {
 public:
  explicit Flows(const MethodContext& context);

  // Each F, with its negative weight.
  std::vector<Term> terms(const std::vector<Tensor>& taps, const StepCounter& counter) const;
  std::vector<NamedMap> score_maps(const std::vector<Tensor>& taps) const;
  std::unique_ptr<Optimizer> make_optimizer(DType dtype) const;

 private:
  struct Link {
    TermInfo info;
    int fine, coarse;  // taps
    RandomStream random;
    Schedule weight;
    std::unique_ptr<Flow> flow;  // one of these two
    std::unique_ptr<ViewFlow> view_flow;
  };

  // Gives the link its flow, and its unit.
  static const Module& make_flow(Link& link, const MethodContext& context);

  std::vector<Link> links_;
  float learning_rate_;
};

}  // namespace infoflow
