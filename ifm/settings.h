// Every setting of a run. One table serves the flags, the config files and the check of a resume.
#pragma once

#include <array>
#include <map>
#include <span>
#include <variant>
#include <vector>

#include "engine/files.h"

namespace infoflow {

// These defaults are the plain recipe. Each method's file changes what it needs.
struct Settings {
  std::string mnist, textures;
  int texture_index = 0, textures_per_class = 1;
  std::string shortcut = "texture";
  double correlation = 1;
  std::string data, path_column, label_column, split_column;
  std::vector<std::string> attribute_columns;

  int size = 0, split_seed = 0;
  double crop = 1;
  bool flip = false;

  std::string method = "ifm", model = "cnn4", init;
  int width = 0, depth = 0;
  double logit_penalty = 0.1, nuisance_weight = 5, texture_weight = 0.2;
  int nuisance_steps = 1;

  std::string objective = "jsd", marginals = "same-image";
  double ifm_weight = 100, reach = 0, critic_rate = 1e-3;
  int ifm_warmup = 0, samples = 16;
  std::vector<std::string> taps;
  std::vector<double> flow_weights;
  std::vector<int> critic = {256, 128, 64};

  int steps = 1500, batch = 128, seed = 0, warmup = 0;
  std::string optimizer = "sgd", schedule = "constant";
  double epochs = 0, learning_rate = 1e-3, momentum = 0.9, weight_decay = 5e-4, clip = 0;
  int validations = 5;
  std::vector<std::string> select;

  std::string device = "auto", precision = "auto";
  int threads = 0;
  bool graph = true;
  double checkpoint_seconds = 30;
  std::string cache;
  int resident_mb = 1000;

  // Those that name a file or a folder.
  std::array<std::string*, 5> paths() { return {&mnist, &textures, &data, &init, &cache}; }
};

inline constexpr int kLargestSize = 2048;

struct SettingInfo {
  using Member =
      std::variant<std::string Settings::*, int Settings::*, double Settings::*, bool Settings::*,
                   std::vector<std::string> Settings::*, std::vector<int> Settings::*, std::vector<double> Settings::*>;

  std::string name, group;
  Member member;
  std::string help;
  double least = 0, most = 0;
  std::vector<std::string> choices;

  // The value as a flag would give it, with commas in a list.
  std::string text(const Settings& settings) const;
  bool is_for_files() const;
  bool is_for_composed_data() const;
};

inline constexpr const char* kDataGroup = "Data";
inline constexpr const char* kImagesGroup = "Images of --data";
// A resume may change these.
inline constexpr const char* kMachineGroup = "Machine";

const std::vector<SettingInfo>& setting_table();

// Values by setting name, as they were typed.
using Overrides = std::map<std::string, std::string>;

// The chosen method's defaults, then the overrides. Throws UsageError for one that is wrong.
Settings resolve_settings(const Overrides& overrides);
// `later` wins.
Overrides merged(Overrides earlier, const Overrides& later);

std::string to_toml(const Settings& settings);
Overrides read_toml(const Path& path);

// Every setting that makes a run what it is: all but the machine's.
Overrides recipe_of(const Settings& settings);
// Names the first setting that would make a resumed run another run; empty if there is none.
std::string first_difference(const Settings& stored, const Settings& requested);

}  // namespace infoflow
