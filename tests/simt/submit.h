// The way from a launch to the emulated GPU. Each test program defines it.
#pragma once

#include <functional>
#include <vector>

#include "kernels/view.h"

namespace simt {

// `views` is all the memory that the work may touch.
void submit(const std::vector<infoflow::kernels::View>& views, const std::function<void()>& work);

}  // namespace simt
