// The kernel calls of a step, collected without running them.
#pragma once

#include <functional>
#include <unordered_set>
#include <vector>

#include "engine/storage.h"

namespace infoflow {

// A kernel call with its type erased.
class Launch {
 public:
  using ViewVisitor = std::function<void(kernels::View& view, bool written)>;
  // Gives so many floats, to stand in for a buffer whose layout is a back end's own. A workspace's view is absent.
  using BufferSource = std::function<kernels::View(const kernels::View& original, std::int64_t floats)>;

  virtual ~Launch() = default;
  virtual void run() const = 0;
  virtual void for_each_view(const ViewVisitor& visit) = 0;
  // The same call for the CPU's active instruction set. Its other views still point to this one's memory.
  virtual std::unique_ptr<Launch> for_cpu(const BufferSource& buffer) const = 0;

  std::string name;
  double flops = 0;  // of its matrix products, in their direct form
  double bytes = 0;  // the least that it must read and write
};

// While one exists, this thread's launches and temporaries go to it.
class Recording {
 public:
  struct Temporary {
    std::size_t bytes;
    std::weak_ptr<Storage> storage;
  };
  // The temporary that a placeholder address points into, and how far.
  struct Placeholder {
    int temporary;
    std::size_t offset;
  };

  explicit Recording(Device target);
  ~Recording();
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;

  static Recording* current();
  // `temporary` is negative for a real address.
  static Placeholder resolve(const void* address);

  std::shared_ptr<Storage> temporary(std::size_t bytes);
  void keep(const std::shared_ptr<Storage>& storage) { kept.insert(storage); }

  Device device;
  std::vector<std::unique_ptr<Launch>> launches;
  std::vector<Temporary> temporaries;
  std::unordered_set<std::shared_ptr<Storage>> kept;
};

}  // namespace infoflow
