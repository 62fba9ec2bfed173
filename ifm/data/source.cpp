#include "ifm/data/source.h"

namespace infoflow {

std::vector<const SourceEntry*> all_sources() { return {&kImageFiles, &kComposedDigits}; }

const SourceEntry& source_of(const Settings& settings) {
  return settings[kData].empty() ? kComposedDigits : kImageFiles;
}

std::unique_ptr<Dataset> open_dataset(const Settings& settings, const Target& target, DataContext& context,
                                      const OpenRequest& request) {
  return source_of(settings).survey(settings, request, context)->open(settings, target);
}

void require_same_data(const Dataset& data, const Settings& settings, const std::string& fingerprint,
                       const Path& folder) {
  if (fingerprint == data.info().fingerprint) return;
  fail("the data is not what {} was trained on: {}", folder.string(),
       source_of(settings).difference(fingerprint, data.info().fingerprint));
}

}  // namespace infoflow
