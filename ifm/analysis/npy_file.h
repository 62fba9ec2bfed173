// A table of fp32 rows, as the file that numpy.load opens.
#pragma once

#include "engine/files.h"

namespace infoflow {

using AddRow = std::function<void(std::span<const float> row)>;

// The rows go to the disk as `fill` adds them, and the path gets all of them or none. It replaces nothing but another
// such file, and finds that out before it calls `fill`.
void write_npy_file(const Path& path, int columns, const std::function<void(const AddRow&)>& fill);

}  // namespace infoflow
