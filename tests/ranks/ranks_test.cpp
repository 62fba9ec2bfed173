// Runs under mpirun, on two CPU ranks.
#include "kernels/ranks.h"

#include "engine/checksum.h"
#include "ifm/settings/descent.h"
#include "ifm/training/learner.h"
#include "ifm/training/recipe.h"
#include "tests/support.h"

namespace infoflow {
namespace {

Settings tiny(const std::string& method) {
  Overrides flags{{"method", method}, {"batch", "16"}, {"width", "8"}, {"optimizer", "sgd"}, {"weight-decay", "0"}};
  if (method == "ice") flags.emplace("depth", "1");
  return resolve_recipe(flags).settings;
}

bool same_on_all_ranks(const std::vector<float>& values) {
  const std::int64_t own = checksum_of(values);
  const std::int64_t largest = kernels::largest_of_ranks(own);
  return largest == -kernels::largest_of_ranks(-own);
}

TEST(Ranks, TheirWeightsStayIdenticalThoughTheirImagesDiffer) {
  ASSERT_EQ(kernels::ranks().count, 2);
  DataContext context;
  for (const char* method : {"ifm", "erm", "ice", "sd", "dual", "groupdro"}) {
    const Settings settings = tiny(method);
    const auto data = open_dataset(settings, {}, context);
    Learner learner(settings, *data, context.watch);
    const TensorMap start = export_tensors(learner.network().model().parameters());
    for (int step = 0; step < 10; ++step) learner.staged_step(step).run();
    EXPECT_FALSE(export_tensors(learner.network().model().parameters()) == start) << method;
    EXPECT_FALSE(same_on_all_ranks(learner.history().to_floats()));
    for (const auto& parameters : {learner.network().model().parameters(), learner.method().state()}) {
      for (const NamedTensor& each : parameters) {
        EXPECT_TRUE(same_on_all_ranks(each.tensor->to_floats())) << method << ' ' << each.name;
      }
    }
  }
}

// On the same images, only what a method draws can tell the ranks apart.
TEST(Ranks, EachDrawsItsOwnRandomNumbers) {
  DataContext context;
  for (const auto& [method, draws] : {std::pair("erm", false), {"ifm", true}, {"ice", true}, {"dual", true}}) {
    const Settings settings = tiny(method);
    const auto data = open_dataset(settings, {}, context);
    const Learner learner(settings, *data, context.watch);
    const Batch batch = data->loader(data->training_stream(16, 0))->batch(learner.counter());
    std::vector<float> values;
    for (const Term& term : learner.method().loss(batch, learner.counter()).terms)
      values.push_back(term.loss.value.item());
    EXPECT_EQ(same_on_all_ranks(values), !draws) << method;
  }
}

TEST(Ranks, TheAveragedGradientIsTheMeanOfTheTwoComputedAlone) {
  DataContext context;
  const Settings settings = tiny("sd");
  const auto data = open_dataset(settings, {}, context);
  // Each half of one process's batch, with no optimiser and so no communication. The gradients add up.
  const Learner alone(settings, *data, context.watch);
  const Batch whole = data->loader(data->training_stream(settings[kBatch], settings[kSeed]))->batch(alone.counter());
  for (const int first : {0, 8}) {
    const Batch half{.images = slice(whole.images, 0, first, first + 8), .labels = whole.labels.region(first, {8})};
    std::vector<LossTerm> loss;
    for (const Term& term : alone.method().loss(half, alone.counter()).terms) loss.push_back(term.loss);
    backward(loss);
  }

  // After one step of SGD, the momentum is the gradient.
  Learner together(settings, *data, context.watch);
  together.staged_step(0).run();
  const TensorMap state = export_tensors(together.state());
  for (const NamedTensor& parameter : alone.network().model().parameters()) {
    Tensor mean = affine(gradient_of(*parameter.tensor), 0.5F);
    const HostTensor expected = export_tensors({{"", &mean, parameter.flat_in_file}}).at("");
    EXPECT_LT(relative_error(state.at("optimizer.first." + parameter.name).values, expected.values), 1e-5)
        << parameter.name;
  }
}

TEST(Ranks, EachHasItsOwnRandomStreamAndTheFirstThatOfALoneProcess) {
  const auto draws = [](RandomStream random) { return random_normal({.random = random}, {8}).to_floats(); };
  const std::vector<float> own = draws(rank_stream(3, "positions"));
  EXPECT_FALSE(same_on_all_ranks(own));
  EXPECT_EQ(own == draws(random_stream(3, "positions")), kernels::ranks().rank == 0);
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
