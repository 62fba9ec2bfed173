// What the user says about a set of image files.
#pragma once

#include <optional>
#include <vector>

#include "engine/files.h"
#include "ifm/data/schema.h"

namespace infoflow {

// Each has the flag of its name. What is empty was not given, and the data decides.
struct DataOptions {
  std::string path_column, label_column, split_column;
  std::vector<std::string> attribute_columns;  // or "none"
  std::string keep_together;                   // a column whose values each stay in one part, or "none"
  std::vector<std::string> hold_out;           // the domains that make the test part
  bool class_in_name = false;                  // as in cat_12.jpg
  std::optional<int> class_level;              // 1 for CLASS/ANYTHING/image, and 2 for DOMAIN/CLASS/image
  std::optional<int> split_seed;               // 0 if absent
};

enum class Purpose : std::uint8_t {
  train,  // a new run, or a resumed one
  test,   // a stored run is scored
  repair  // a stored run is fitted anew: data with no split all trains, and a class or a part may be empty
};

struct ImageSetRequest {
  Path source;  // a folder or a manifest
  Purpose purpose = Purpose::train;
  // An option of this command that would have no effect on the data is refused.
  DataOptions given;
  // A stored run's own options. They stand in for those that are not given, wherever they apply.
  DataOptions inherited;
  // 1 lists, splits and fingerprints as 0.2.0 did, for its stored runs. Other data than theirs is always read by 2.
  int rules = 2;
  std::vector<Identity> never_tested;  // what the weights that a run starts from have seen
  Path cache;                          // empty for the user's own cache folder
  // Is told of slow work before it starts.
  std::function<void(const std::string&)> say = [](const std::string&) {};
};

// A file that the data holds or names, and that is not used.
struct LeftOut {
  std::string name, reason;  // both UTF-8: a byte that is not is written as \xNN
};

}  // namespace infoflow
