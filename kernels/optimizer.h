// One update of a flat parameter buffer, with PyTorch's rules.
#pragma once

#include <algorithm>

#include "kernels/step.h"

namespace infoflow::kernels {

enum class Rule : std::uint8_t { sgd, adamw, adamax };

struct OptimizerOptions {
  Rule rule = Rule::sgd;
  Schedule learning_rate;
  float momentum = 0.9F;  // Adam's beta1
  float beta2 = 0.999F, epsilon = 1e-8F;
  float weight_decay = 0.0F;  // decoupled in AdamW; added to the gradient in the others
  float clip_norm = 0.0F;     // the gradient's largest L2 norm; zero for no clipping
};

struct OptimizerStep {
  static constexpr const char* name = "optimizer_step";
  // What is the same for all elements of a step.
  struct Factors {
    float rate, clip, first_correction, second_correction;
  };

  OptimizerOptions options;
  In step, gradients;
  In squared_norm;  // of the gradients; only when clipping
  Out weights, first_moment;
  Out second_moment;  // absent for SGD
  Out bf16_weights;   // optional: the copy that bf16 ops read

  void views(auto&& visit) { visit(step, gradients, squared_norm, weights, first_moment, second_moment, bf16_weights); }

  INFOFLOW_HD Factors factors() const {
    const int number = current_step(step);
    Factors result{options.learning_rate.at(number), 1.0F, 1.0F, 1.0F};
    if (squared_norm) result.clip = std::min(options.clip_norm / (sqrtf(*squared_norm.as()) + 1e-6F), 1.0F);
    if (options.rule != Rule::sgd) {
      const auto updates = static_cast<float>(number + 1);
      result.first_correction = -1.0F / expm1f(updates * logf(options.momentum));
      result.second_correction = -1.0F / expm1f(updates * logf(options.beta2));
    }
    return result;
  }
};

template <Rule kRule>
INFOFLOW_HD void update(const OptimizerOptions& options, const OptimizerStep::Factors& factors, float gradient,
                        float& weight, float& first, float& second) {
  gradient *= factors.clip;
  if constexpr (kRule != Rule::adamw) gradient += options.weight_decay * weight;
  if constexpr (kRule == Rule::sgd) {
    first = options.momentum * first + gradient;
    weight -= factors.rate * first;
  } else {
    first += (1.0F - options.momentum) * (gradient - first);
    if constexpr (kRule == Rule::adamw) {
      second += (1.0F - options.beta2) * (gradient * gradient - second);
      weight *= 1.0F - factors.rate * options.weight_decay;
    } else {
      second = std::max(options.beta2 * second, fabsf(gradient) + options.epsilon);
    }
    const float size = kRule == Rule::adamw ? sqrtf(second * factors.second_correction) + options.epsilon : second;
    weight -= factors.rate * factors.first_correction * first / size;
  }
}

template <class Body>
INFOFLOW_HD void with_rule(Rule rule, Body&& body) {
  if (rule == Rule::sgd) body.template operator()<Rule::sgd>();
  if (rule == Rule::adamw) body.template operator()<Rule::adamw>();
  if (rule == Rule::adamax) body.template operator()<Rule::adamax>();
}

}  // namespace infoflow::kernels
