// metrics.jsonl: a header line, then the means of the loss's terms and the validation scores, by step.
#pragma once

#include "ifm/evaluation.h"

namespace infoflow {

class MetricsLog {
 public:
  // Keeps the file's first `bytes`, which a checkpoint has vouched for, and drops what came after.
  MetricsLog(Path path, std::vector<TermInfo> terms, std::uintmax_t bytes);

  void add_terms(int step, const std::vector<double>& means);
  void add_validation(int step, const Scores& scores);
  // Returns the file's size, once it is on the disk.
  std::uintmax_t flush() const;

 private:
  Path path_;
  std::vector<TermInfo> terms_;
};

struct Curve {
  std::string name, unit;
  std::vector<std::pair<int, double>> points;
};

struct Metrics {
  std::vector<Curve> terms, validation;

  static Metrics read(const Path& path);
};

}  // namespace infoflow
