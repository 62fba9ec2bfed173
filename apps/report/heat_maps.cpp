#include "apps/report/heat_maps.h"

#include <set>

#include "apps/report/overlay.h"
#include "ifm/analysis/heat.h"

namespace infoflow {
namespace {

constexpr std::size_t kLongestStem = 200;  // in bytes, so that the name's ending fits too

std::string stem_of(const Path& input) {
  const std::string stem = input.stem();
  std::size_t length = std::min(stem.size(), kLongestStem);
  while (length > 0 && (stem[length] & 0xc0) == 0x80) --length;  // not inside a character
  return stem.substr(0, length);
}

}  // namespace

std::vector<Path> heat_map_paths(const Path& folder, const std::vector<Path>& inputs) {
  std::set<std::string> taken;
  std::map<std::string, int> last_number;  // by stem
  std::vector<Path> paths;
  for (const Path& input : inputs) {
    const std::string stem = stem_of(input);
    std::string name = stem;
    for (int& number = last_number.try_emplace(stem, 1).first->second; taken.contains(name);) {
      ++number;
      name = fmt::format("{}-{}", stem, number);
    }
    taken.insert(name);
    paths.push_back(folder / (name + ".heat.png"));
  }
  return paths;
}

void write_heat_map(const Path& path, const Prediction& prediction, const Explainer& explainer) {
  const Preprocessing& input = explainer.schema().input;
  const std::vector<double>& probabilities = prediction.probabilities;
  const Explainer::Question question{
      .square = read_square(prediction.file, input),
      .label = static_cast<int>(std::ranges::max_element(probabilities) - probabilities.begin())};
  const HostTensor map = explainer.activation_maps({&question, 1})[0];
  const Image image =
      read_image(prediction.file,
                 {.background = input.background, .deep_black = input.deep_black, .deep_white = input.deep_white});
  write_file(path, encode_png(overlaid(image, heat_over(image, map, input))));
}

}  // namespace infoflow
