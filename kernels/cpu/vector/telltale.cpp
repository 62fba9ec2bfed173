#include "kernels/telltale.h"

#include "kernels/cpu/vector/simd.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA {

template <>
void run(const DescribePatches& call) {
  run_each_item(call, 1024);
}

template <>
void run(const DescribeBands& call) {
  run_each_item(call, 1024);
}

template <>
void run(const ShareTold& call) {
  run_each_item(call, 1024);
}

template <>
void run(const ChooseCells& call) {
  run_each_item(call, 1024);
}

template <>
void run(const ChooseImages& call) {
  run_each_item(call, kElementsPerThread);
}

// Few rows have anything to swap, so all are copied first.
template <>
void run(const SwapCells& call) {
  const int area = call.side * call.side;
  parallel_for(call.items() / area, 2, [call, area](int image) {
    std::copy_n(call.planes.as() + 3 * image * area, 3 * area, call.swapped.as() + 3 * image * area);
    call.compute(image * area);
    for (int y = 0; call.chosen && y < call.side; ++y) {
      const float* begin = call.chosen.as() + image * kCells + call.cell_of(y - call.margin) * kGridSide;
      const float* end = call.chosen.as() + image * kCells + (call.cell_of(y + call.margin) + 1) * kGridSide;
      if (std::count(begin, end, 1.0F) == 0) continue;
      for (int x = 0; x < call.side; ++x) call.compute(image * area + y * call.side + x);
    }
  });
}

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA
