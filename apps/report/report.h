// One self-contained HTML page for one run or several.
#pragma once

#include "ifm/analysis/diagnosis.h"
#include "ifm/analysis/inspection.h"
#include "ifm/run/probe_file.h"
#include "ifm/run/result_file.h"

namespace infoflow {

// The accuracies of the same weights.
struct ValidationLead {
  double validation = 0, test = 0;
};

struct RunReport {
  std::string name;
  Settings settings;  // without its owner's folders
  bool is_finished = false, has_repaired_weights = false;
  RunResult result;  // with no weights, if an unfinished run could not be tested
  Metrics metrics;
  std::optional<ProbeResult> probe;

  std::string weights;                            // those that the rest describes
  std::optional<Diagnosis> diagnosis;             // absent if the run has neither its guesses nor its data
  std::optional<ValidationLead> validation_lead;  // only if validation is far better

  Schema schema;                   // without the data, it has no attributes
  bool can_name_shortcut = false;  // the first attribute's values stand for classes
  Inspection inspection;
  std::string why_no_pictures;
};

RunReport describe_run(const StoredRun& run, const Dataset& data, const Watch& watch);
// Without the pictures, if the run's data is not to be had and `overrides` does not say where it is.
RunReport describe_run(const Path& folder, const Overrides& overrides, DataContext& context);

// It replaces nothing but another report.
void write_report(const Path& path, std::vector<RunReport> runs);

// Writes a run's own report when it finishes.
class ReportSink final : public Sink {
 public:
  explicit ReportSink(Path folder) : folder_(std::move(folder)) {}

  void finished(const Dataset& data, const RunResult& result) override;
  // For a run that had finished before, but whose report failed.
  void write_if_missing(DataContext& context) const;

 private:
  Path folder_;
};

}  // namespace infoflow
