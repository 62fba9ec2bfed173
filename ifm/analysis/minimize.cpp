#include "ifm/analysis/minimize.h"

#include <lbfgs.h>

#include <algorithm>
#include <exception>

#include "engine/error.h"

namespace infoflow {
namespace {

constexpr int kRememberedSteps = 6;
constexpr int kMostTrialsInALine = 10;

struct Search {
  const SmoothFunction& function;
  Evaluation latest;
  std::exception_ptr failure;  // kept until liblbfgs has returned, since C cannot unwind
};

double evaluate(void* instance, const double* point, double* gradient, int count, double /*step*/) {
  Search& search = *static_cast<Search*>(instance);
  const auto size = static_cast<std::size_t>(count);
  try {
    if (!search.failure) search.latest = search.function({point, size}, {gradient, size});
  } catch (...) {
    search.failure = std::current_exception();
  }
  // A gradient of zero ends the search.
  if (search.failure || search.latest.close_enough) std::fill_n(gradient, count, 0.0);
  return search.latest.value;
}

}  // namespace

void minimize(const SmoothFunction& function, std::vector<double>& point, int most_iterations) {
  lbfgs_parameter_t settings;
  lbfgs_parameter_init(&settings);
  settings.m = kRememberedSteps;
  settings.epsilon = 0;
  settings.max_iterations = most_iterations;
  settings.max_linesearch = kMostTrialsInALine;
  Search search{.function = function};
  const int status =
      lbfgs(static_cast<int>(point.size()), point.data(), nullptr, evaluate, nullptr, &search, &settings);
  if (search.failure) std::rethrow_exception(search.failure);
  require(status != LBFGSERR_OUTOFMEMORY, "there is not enough memory to fit {} weights", point.size());
  // The codes from LBFGSERR_OUTOFINTERVAL on say why the search stopped, and leave the best point.
  require(status >= LBFGSERR_OUTOFINTERVAL, "liblbfgs refused its arguments, with the code {}", status);
}

}  // namespace infoflow
