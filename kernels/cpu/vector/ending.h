// The last stage of a convolution, while its sums are still at hand.
#pragma once

#include "kernels/cpu/vector/norm_constants.h"
#include "kernels/cpu/vector/panels.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA {

// y = activation(norm(sums) + addend).
struct Ending {
  Out y;
  In addend;                            // optional: a residual, or y itself
  const Normalization* norm = nullptr;  // optional, with the activation
};

INFOFLOW_INLINE Ending ending_in(const Sink& sink) {
  return {.y = sink, .addend = sink.accumulate ? reading(sink) : In{}};
}

// An Ending for one vector of channels. An offset is that of a pixel's first channel.
template <class T>
class ChannelEnding {
 public:
  INFOFLOW_INLINE ChannelEnding(const Ending& ending, int channel, int lanes)
      : y_(ending.y.as<T>() + channel),
        addend_(ending.addend ? ending.addend.as<T>() + channel : nullptr),
        lanes_(lanes),
        has_norm_(ending.norm != nullptr),
        constants_(has_norm_ ? NormConstants(*ending.norm, channel, lanes) : NormConstants()) {}

  // Tells the compiler that no lane is missing.
  INFOFLOW_INLINE ChannelEnding whole() const {
    ChannelEnding copy = *this;
    copy.lanes_ = kLanes;
    return copy;
  }
  INFOFLOW_INLINE void fetch(std::ptrdiff_t offset) const {
    prefetch(y_, offset);
    if (addend_ != nullptr) prefetch(addend_, offset);
  }
  // For those of kCount pixels that exist. One stage at a time, so that each choice is made once for all of them.
  template <std::size_t kCount, class Offset, class Exists>
  INFOFLOW_INLINE void finish(std::array<Vec, kCount> sums, Offset&& offset_of, Exists&& exists) const {
    const auto for_each = [&](auto&& visit) INFOFLOW_INLINE_LAMBDA {
#pragma GCC unroll 16
      for (int pixel = 0; pixel < static_cast<int>(kCount); ++pixel) visit(pixel, sums[pixel]);
    };
    if (has_norm_)
      for_each([&](int /*pixel*/, Vec& sum) INFOFLOW_INLINE_LAMBDA { sum = constants_.apply(as_stored(sum)); });
    if (addend_ != nullptr) {
      for_each([&](int pixel, Vec& sum) INFOFLOW_INLINE_LAMBDA {
        if (exists(pixel)) sum += load(addend_ + offset_of(pixel), lanes_);
      });
    }
    if (has_norm_)
      for_each([&](int /*pixel*/, Vec& sum) INFOFLOW_INLINE_LAMBDA { sum = leaky_relu(sum, constants_.slope); });
    for_each([&](int pixel, Vec& sum) INFOFLOW_INLINE_LAMBDA {
      if (exists(pixel)) store(y_ + offset_of(pixel), sum, lanes_);
    });
  }

 private:
  // So that the bits are those of a norm that reads the convolution's map from memory.
  INFOFLOW_INLINE static Vec as_stored(Vec sum) {
    return std::is_same_v<T, bf16> ? low_halves(widen(to_bf16(sum))) : sum;
  }

  T* y_;
  const T* addend_;
  int lanes_;
  bool has_norm_;
  NormConstants constants_;
};

// The same for a panel of channels, whose sums come in blocks.
template <class T>
class PanelEnding {
 public:
  INFOFLOW_INLINE PanelEnding(const Ending& ending, int column, int columns)
      : halves_{ChannelEnding<T>(ending, column, std::min(kLanes, columns)),
                ChannelEnding<T>(ending, column + std::min(kLanes, columns), std::clamp(columns - kLanes, 0, kLanes))},
        is_whole_(columns >= kPanel) {}

  template <class Offset>
  INFOFLOW_INLINE void fetch(Offset&& offset_of) const {
    for_each_in_block([&](int row, int half) INFOFLOW_INLINE_LAMBDA {
      if (half * kLanes * sizeof(T) % 64 == 0) halves_[half].fetch(offset_of(row));
    });
  }
  template <class Offset>
  INFOFLOW_INLINE void finish(const Block& block, int rows, Offset&& offset_of) const {
    for (int half = 0; half < 2; ++half) {
      if (is_whole_ && rows >= kBlockRows) {
        std::array<Vec, kBlockRows> sums;
#pragma GCC unroll 8
        for (int row = 0; row < kBlockRows; ++row) sums[row] = block[row][half];
        halves_[half].whole().finish(sums, offset_of, [](int /*row*/) { return true; });
        continue;
      }
      for (int row = 0; row < std::min(rows, kBlockRows); ++row) {
        halves_[half].finish(
            std::array{block[row][half]}, [&](int /*only*/) { return offset_of(row); },
            [](int /*only*/) { return true; });
      }
    }
  }

 private:
  std::array<ChannelEnding<T>, 2> halves_;
  bool is_whole_;
};

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA
