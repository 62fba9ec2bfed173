// state.safetensors: all that a resume needs, but for frozen weights, which the weights files or --init give.
#pragma once

#include "engine/safetensors.h"
#include "ifm/run/folder.h"

namespace infoflow {

// The weights that scored best on one figure of the validation set.
struct Selection {
  double score = -1;
  int step = 0;
  TensorMap weights;  // but the frozen ones
};

struct Checkpoint {
  int phase = 0;  // the first that is not done
  int step = 0;
  double seconds = 0;  // in steps and in other phases
  std::uintmax_t metrics_bytes = 0;
  std::string data_fingerprint;
  TensorMap state;
  std::map<std::string, Selection> selections;  // by weights name, such as "best-digit"
  bool validation_due = false;                  // a stop cut this step's validation short

  void write(const Path& folder) const;
  static Checkpoint read(const Path& folder);
};

}  // namespace infoflow
