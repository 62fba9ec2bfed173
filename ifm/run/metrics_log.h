// metrics.jsonl: a header line, then the means of each step's terms and the validation scores, by step.
#pragma once

#include "ifm/run/events.h"

namespace infoflow {

class MetricsLog final : public Sink {
 public:
  // Keeps the file's first `bytes`, which a checkpoint has vouched for, and drops what came after.
  MetricsLog(Path path, std::uintmax_t bytes) : path_(std::move(path)), kept_bytes_(bytes) {}

  void started(const Start& start) override;
  void advanced(const Progress& progress) override;
  void validated(int step, const Scores& scores) override;
  // Returns the file's size, once it is on the disk.
  std::uintmax_t flush() const;

 private:
  Path path_;
  std::uintmax_t kept_bytes_;
  std::vector<TermInfo> terms_;
};

struct Curve {
  std::string name, unit;
  std::vector<std::pair<int, double>> points;
};

struct Metrics {
  std::map<TermKind, std::vector<Curve>> terms;
  std::vector<Curve> validation;  // its accuracies
  Curve validation_loss{.name = "validation", .unit = "cross-entropy, in nats"};

  static Metrics read(const Path& path);
};

}  // namespace infoflow
