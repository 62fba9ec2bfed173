// A run's model as an ONNX file, which docs/serving.md describes.
#pragma once

#include "engine/files.h"

namespace infoflow {

struct ExportRequest {
  Path run, out;
  std::string weights;  // as for a prediction
};

struct Exported {
  std::string weights;  // their name
  int step = 0;
  bool takes_bytes = true;
  std::string input;  // what it holds, in words
};

Exported export_onnx(const ExportRequest& request);

}  // namespace infoflow
