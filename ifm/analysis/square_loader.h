// Batches of images that belong to no data set.
#pragma once

#include "ifm/data/dataset.h"
#include "ifm/data/image.h"

namespace infoflow {

// Every batch is the squares that were set last, cropped and scaled as in testing.
class SquareLoader final : public Loader {
 public:
  SquareLoader(int batch, const Preprocessing& input, const Target& target);

  Batch batch(const StepCounter& counter) const override;
  void stage(int step) override;

  // A square of `input.resize`. Threads may set different rows at once.
  void set(int row, const Image& square);

 private:
  Preprocessing input_;
  DType dtype_;
  Tensor records_;
  std::vector<std::uint8_t> bytes_;
};

// The same for squares that all have one side, from `input.size` to `input.resize`.
Tensor model_input(std::span<const Image> squares, Preprocessing input, const Target& target);

}  // namespace infoflow
