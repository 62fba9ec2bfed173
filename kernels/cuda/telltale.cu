#include "kernels/telltale.h"

#include "kernels/cuda/common.cuh"

namespace infoflow::kernels::cuda {

template <>
void run(const DescribePatches& call) {
  launch_each_item(call);
}

template <>
void run(const DescribeBands& call) {
  launch_each_item(call);
}

template <>
void run(const ShareTold& call) {
  launch_each_item(call);
}

template <>
void run(const ChooseCells& call) {
  launch_each_item(call);
}

template <>
void run(const ChooseImages& call) {
  launch_each_item(call);
}

template <>
void run(const SwapCells& call) {
  launch_each_item(call);
}

}  // namespace infoflow::kernels::cuda
