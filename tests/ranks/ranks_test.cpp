// Runs under mpirun, on two CPU ranks.
#include "kernels/ranks.h"

#include "engine/checksum.h"
#include "ifm/learner.h"
#include "tests/support.h"

namespace infoflow {
namespace {

Settings tiny(const std::string& method) {
  return resolve_settings({{"method", method},
                           {"batch", "16"},
                           {"width", "8"},
                           {"optimizer", "sgd"},
                           {"weight-decay", "0"},
                           {"depth", method == "ice" ? "1" : "0"}});
}

bool same_on_all_ranks(const std::vector<float>& values) {
  const std::int64_t own = checksum_of(values);
  const std::int64_t largest = kernels::largest_of_ranks(own);
  return largest == -kernels::largest_of_ranks(-own);
}

TEST(Ranks, TheirWeightsStayIdenticalThoughTheirImagesDiffer) {
  ASSERT_EQ(kernels::ranks().count, 2);
  DataContext context;
  for (const std::string& method : method_names()) {
    const Settings settings = tiny(method);
    const auto data = open_dataset(settings, {}, context);
    Learner learner(settings, *data, {});
    for (int step = 0; step < 10; ++step) learner.staged_step(step).run();
    EXPECT_FALSE(same_on_all_ranks(learner.history().to_floats()));
    for (const auto& parameters : {learner.model().parameters(), learner.method().parameters()}) {
      for (const NamedTensor& each : parameters) {
        EXPECT_TRUE(same_on_all_ranks(each.tensor->to_floats())) << method << ' ' << each.name;
      }
    }
  }
}

TEST(Ranks, TheAveragedGradientIsTheMeanOfTheTwoComputedAlone) {
  DataContext context;
  const Settings settings = tiny("ifm");
  const auto data = open_dataset(settings, {}, context);
  // Each half of one process's batch, with no optimiser and so no communication. The gradients add up.
  const Learner alone(settings, *data, {});
  const Batch whole = data->training_loader(settings.batch, settings.seed)->batch(alone.counter());
  for (const int first : {0, 8}) {
    const Batch half{slice(whole.images, 0, first, first + 8), whole.labels.region(first, {8})};
    std::vector<LossTerm> loss;
    for (const Term& term : alone.method().terms(alone.model(), half, alone.counter())) loss.push_back(term.loss);
    backward(loss);
  }

  // After one step of SGD, the momentum is the gradient.
  Learner together(settings, *data, {});
  together.staged_step(0).run();
  const TensorMap state = export_tensors(together.state());
  for (const NamedTensor& parameter : alone.model().parameters()) {
    Tensor mean = affine(gradient_of(*parameter.tensor), 0.5F);
    const HostTensor expected = export_tensors({{"", &mean, parameter.flat_in_file}}).at("");
    EXPECT_LT(relative_error(state.at("optimizer.first." + parameter.name).values, expected.values), 1e-5)
        << parameter.name;
  }
}

}  // namespace
}  // namespace infoflow

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  infoflow::kernels::join_ranks();
  const int status = RUN_ALL_TESTS();
  infoflow::kernels::leave_ranks(status);
  return status;
}
