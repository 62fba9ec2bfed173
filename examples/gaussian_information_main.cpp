#include "examples/gaussian_information.h"

int main() {
  using namespace example;
  try {
    const Target target = Target::choose("auto", "fp32");
    fmt::print("Mutual information in nats, on {}. infonce cannot exceed log K = {:.2f}.\n",
               target.device.description(), std::log(kChoices));
    fmt::print("{:>8}{:>8}{:>8}{:>8}\n", "true", "dv", "nwj", "infonce");
    for (const double nats : {0.0, 2.0, 4.0}) {
      const auto estimate = [&](std::optional<Bound> bound) {
        return estimate_information(target.device, bound, nats, 2500);
      };
      fmt::print("{:8.2f}{:8.2f}{:8.2f}{:8.2f}\n", nats, estimate(Bound::dv), estimate(Bound::nwj),
                 estimate(std::nullopt));
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
