// Which example each image of a batch is.
#pragma once

#include "kernels/random.h"

namespace infoflow::kernels {

// An endless stream of a split's examples, of which a step takes the next `stride`. What an image looks like depends
// on its place in the stream alone, so it is the same at any batch size and however many ranks share the step.
struct BatchOrder {
  struct Place {
    std::uint32_t epoch;
    int index;  // in the epoch
    int example;
  };

  int count = 0;
  bool shuffled = false;  // a new order in each epoch
  RandomStream random;
  int stride = 0;
  int offset = 0;  // of this rank's images in a step's

  INFOFLOW_HD Place at(int step, int image) const {
    const std::int64_t place = std::int64_t{step} * stride + offset + image;
    const auto epoch = static_cast<std::uint32_t>(place / count);
    const auto index = static_cast<int>(place % count);
    return {epoch, index, shuffled ? random.permuted(index, count, epoch) : index};
  }
  INFOFLOW_HD RandomBits bits(const Place& place, std::uint32_t draw) const {
    return random.bits(place.epoch, place.index, draw);
  }
};

}  // namespace infoflow::kernels
