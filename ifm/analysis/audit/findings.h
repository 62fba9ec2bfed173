// The cues that give the class away beyond chance, with the most specific explanation first.
#pragma once

#include "ifm/analysis/audit/collection.h"
#include "ifm/analysis/audit/cues.h"
#include "ifm/analysis/audit/evidence.h"

namespace infoflow::audit {

// Where no cue is related to the class, at most this share of audits finds one.
inline constexpr double kFalseAlarms = 0.05;

// What a stored run makes of a cue, on images that it has not seen. What was not measured has no trials.
struct Reliance {
  Proportion where_agrees, where_disagrees;  // its accuracy
  Proportion changed_when_hidden, changed_when_swapped;
};

struct Finding {
  Cue cue;
  Evidence evidence;
  double rank_score = 0;
  double log_p = 0;           // corrected for all that was tried
  std::optional<int> echoes;  // a stronger finding, after which this one tells little more

  Crosstab counts;                      // of the training images
  std::vector<bool> agrees;             // for each item: whether its value is a usual one for its class
  std::array<Proportion, 3> agreement;  // by Part
  std::vector<int> contradicting;       // training items, the firmest first
  std::optional<Reliance> reliance;
};

std::vector<Finding> find_shortcuts(std::vector<Cue> cues, const std::vector<Item>& items, const Halves& halves);

}  // namespace infoflow::audit
