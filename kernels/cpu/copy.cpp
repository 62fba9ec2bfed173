#include "kernels/cpu/copy.h"

#include "kernels/cpu/parallel.h"

namespace infoflow::kernels::cpu {

void parallel_copy(void* to, const void* from, int bytes) {
  for_each_part(bytes, count_parts(bytes), [&](int /*part*/, int begin, int end) {
    memcpy(static_cast<char*>(to) + begin, static_cast<const char*>(from) + begin, end - begin);
  });
}

}  // namespace infoflow::kernels::cpu
