// A thread copies one piece of an entry: 16 bytes where that divides an entry, or else one element.
#include "kernels/look_up.h"

#include "kernels/cuda/common.cuh"

namespace infoflow::kernels::cuda {
namespace {

template <class Word, int kWords>
__global__ void __launch_bounds__(kThreads) look_up(const __grid_constant__ LookUp call, Divisor pieces) {
  using Piece = Pack<Word, kWords>;
  if (global_index() >= call.entries() * pieces.value()) return;
  const auto [entry, place] = pieces.split(global_index());
  const int source = call.source(entry);
  Piece piece;
#pragma unroll
  for (int word = 0; word < kWords; ++word) piece.values[word] = static_cast<Word>(~0U);
  if (source >= 0) piece = call.table.as<Piece>()[source * pieces.value() + place];
  call.out.as<Piece>()[global_index()] = piece;
}

}  // namespace

template <>
void run(const LookUp& call) {
  const int width = pack_width(call.out.dtype, call.entry_size());
  const int bytes = size_of(call.out.dtype);
  const auto kernel = width > 1    ? look_up<std::uint32_t, 4>
                      : bytes == 4 ? look_up<std::uint32_t, 1>
                      : bytes == 2 ? look_up<std::uint16_t, 1>
                                   : look_up<std::uint8_t, 1>;
  launch(kernel, ceil_div(call.out.count / width, kThreads), kThreads, 0, call, Divisor(call.entry_size() / width));
}

template <>
void run(const ExampleIds& call) {
  launch_each_item(call);
}

}  // namespace infoflow::kernels::cuda
