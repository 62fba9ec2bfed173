#include <algorithm>

#include "models/model.h"
#include "tests/support.h"

namespace infoflow {
namespace {

constexpr int kSide = 16;
constexpr int kValues = 3 * kSide * kSide;

class FiRevNet : public DeviceTest {
 protected:
  // A fresh one is the identity, so every weight is made random.
  std::unique_ptr<Model> random_model(DType dtype, const std::string& name = "fi-revnet") {
    Initializer initializer(device, {});
    auto model = make_model(name, initializer, {.side = kSide, .width = 16, .depth = 2, .dtype = dtype});
    for (const NamedTensor& parameter : model->parameters()) {
      parameter.tensor->assign(affine(normal(parameter.tensor->shape()), 0.15F, 0.01F).to_floats());
    }
    return model;
  }
};
ON_EACH_DEVICE(FiRevNet);

double log_abs_determinant(std::vector<std::vector<double>> rows) {
  double total = 0;
  for (int column = 0; column < kValues; ++column) {
    std::swap(rows[column], *std::ranges::max_element(rows.begin() + column, rows.end(), {},
                                                      [&](const auto& row) { return std::abs(row[column]); }));
    total += std::log(std::abs(rows[column][column]));
    for (int row = column + 1; row < kValues; ++row) {
      const double factor = rows[row][column] / rows[column][column];
      for (int index = column; index < kValues; ++index) rows[row][index] -= factor * rows[column][index];
    }
  }
  return total;
}

// In bf16, an input that comes back one bit off may round to another value inside a coupling.
TEST_P(FiRevNet, Inverts) {
  for (const auto& [dtype, tolerance] : {std::pair(DType::f32, 1e-5), {DType::bf16, 1e-2}}) {
    const auto model = random_model(dtype);
    const Tensor images = normal({3, kSide, kSide, 3});
    const ModelOutput output = model->forward(images, {});
    EXPECT_GT(relative_error(output.latent.to_floats(), images.to_floats()), 0.5);
    EXPECT_EQ(output.logits.to_floats(), slice(output.latent, 1, 0, 10).to_floats());
    EXPECT_LT(
        relative_error(dynamic_cast<BijectiveModel&>(*model).invert(output.latent).to_floats(), images.to_floats()),
        tolerance);
  }
}

TEST_P(FiRevNet, TheScaledOnesLogitsAreItsLatentsTimesSixteen) {
  const ModelOutput output = random_model(DType::f32, "fi-revnet-scaled")->forward(normal({3, kSide, kSide, 3}), {});
  EXPECT_EQ(output.logits.to_floats(), affine(slice(output.latent, 1, 0, 10), 16.0F).to_floats());
}

// Copy i of the image gives row i of the Jacobian.
TEST_P(FiRevNet, ItsLogDeterminantIsTheJacobians) {
  const Tensor copies =
      with_gradient(Tensor::zeros({kValues, 1, 1, 1}, DType::f32, device) + normal({kSide, kSide, 3}));
  const ModelOutput output = random_model(DType::f32)->forward(copies, {});
  std::vector<float> identity(kValues * kValues);
  for (int index = 0; index < kValues; ++index) identity[index * (kValues + 1)] = 1;
  backward(sum(output.latent * Tensor::from(identity, {kValues, kValues}, device)));
  const std::vector<float> jacobian = gradient_of(copies).to_floats();
  std::vector<std::vector<double>> rows;
  for (auto row = jacobian.begin(); row != jacobian.end(); row += kValues) rows.emplace_back(row, row + kValues);
  EXPECT_GT(std::abs(output.log_determinant.item()), 1);
  EXPECT_NEAR(output.log_determinant.item(), log_abs_determinant(rows), 1e-2);
}

}  // namespace
}  // namespace infoflow
