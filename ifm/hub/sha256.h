// SHA-256, by which the hub identifies a file.
#pragma once

#include "engine/files.h"

namespace infoflow {

// As 64 hexadecimal digits in lower case.
std::string sha256_of_file(const Path& path);

}  // namespace infoflow
