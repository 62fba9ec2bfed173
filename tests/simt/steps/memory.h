// The emulated GPU's memory. It starts as NaN, and only the GPU's own work can touch it: the host faults on its pages,
// and a kernel faults outside the views that its call lists.
#pragma once

#include <vector>

#include "kernels/view.h"

namespace simt {

void* allocate(std::size_t bytes);
void release(void* memory);
// Whether the view lies within one allocation.
bool is_on_device(const infoflow::kernels::View& view);

// While one exists, these views can be touched. Throws if one is not on the device.
class Access {
 public:
  explicit Access(std::vector<infoflow::kernels::View> views);
  ~Access();
  Access(const Access&) = delete;
  Access& operator=(const Access&) = delete;

 private:
  std::vector<infoflow::kernels::View> views_;
};

}  // namespace simt
