#include "ifm/analysis/square_loader.h"

#include <algorithm>

#include "engine/launch.h"
#include "ifm/data/stored_images.h"

namespace infoflow {

SquareLoader::SquareLoader(int batch, const Preprocessing& input, const Target& target)
    : input_(input),
      dtype_(target.dtype),
      records_(Tensor::zeros({batch, record_pitch(input)}, DType::u8, target.device)),
      bytes_(records_.count()) {}

Batch SquareLoader::batch(const StepCounter& /*counter*/) const {
  const Tensor images = Tensor::empty({records_.extent(0), input_.size, input_.size, 3}, dtype_, records_.device());
  launch(records_.device(), central_crop(input_, records_, images));
  return {.images = images};
}

void SquareLoader::stage(int /*step*/) { records_.assign(bytes_); }

void SquareLoader::set(int row, const Image& square) {
  std::ranges::copy(square.pixels, &bytes_[row * records_.extent(1)]);
}

Tensor model_input(std::span<const Image> squares, Preprocessing input, const Target& target) {
  input.resize = squares.front().height;
  SquareLoader loader(static_cast<int>(squares.size()), input, target);
  for (int row = 0; row < std::ssize(squares); ++row) loader.set(row, squares[row]);
  loader.stage(0);
  return loader.batch(StepCounter(target.device)).images;
}

}  // namespace infoflow
