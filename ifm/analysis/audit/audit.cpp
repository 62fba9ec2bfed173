#include "ifm/analysis/audit/audit.h"

#include <cmath>
#include <numeric>

namespace infoflow::audit {
namespace {

// The other parts may differ from training on purpose, and must stay fit to test what is trained on the groups.
Halves training_halves(const Collection& collection, const std::vector<CopySet>& copies) {
  const std::vector<int> units = units_of(collection.items(), copies);
  std::vector<Halves::Member> members;
  for (int item = 0; item < collection.size(); ++item) {
    const Item& each = collection.items()[item];
    if (each.part == Part::train) members.push_back({.item = item, .label = each.label, .unit = units[item]});
  }
  return {members, static_cast<int>(collection.classes().size())};
}

}  // namespace

Audit run_audit(const Request& request, DataContext& context) {
  const Watch& watch = context.watch;
  std::optional<AuditedRun> run;
  if (!request.run.empty()) run.emplace(request.run, request.settings, context);

  Audit audit{.request = request, .collection = Collection(request.settings, watch)};
  const Collection& collection = audit.collection;
  audit.measurements = measure(collection, watch);
  audit.copies =
      find_copies(collection.items(), audit.measurements.thumbnails, collection.features(), collection.device());
  const Halves halves = training_halves(collection, audit.copies);
  audit.held_out = halves.held_out.size();
  const std::vector<double>& weights = halves.held_out.weights;
  audit.held_out_units = static_cast<int>(std::lround(std::accumulate(weights.begin(), weights.end(), 0.0)));
  if (audit.held_out > 0) {
    std::vector<Cue> cues = try_cues(collection, audit.measurements, halves, watch);
    audit.tried = static_cast<int>(cues.size());
    audit.findings = find_shortcuts(std::move(cues), collection.items(), halves);
  }
  audit.doubts =
      doubt_labels(collection.items(), collection.features(), halves.fitted.classes, collection.device(), watch);
  if (run) audit.run = run->test(collection, audit.measurements, audit.findings, watch);
  return audit;
}

}  // namespace infoflow::audit
