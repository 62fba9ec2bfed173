#include "ifm/analysis/audit/scene_echo.h"

#include <cmath>

namespace infoflow::audit {

// Two images of one class differ in nothing that the class explains.
double scene_echo(const FeatureTable& features, const FeatureTable& scenes, const Half& half) {
  double products = 0;
  double subject_squares = 0;
  double scene_squares = 0;
  std::vector<int> last_of_class(half.classes, -1);
  for (int row = 0; row < half.size(); ++row) {
    const int item = half.items[row];
    const int other = last_of_class[half.labels[row]];
    last_of_class[half.labels[row]] = item;
    if (other < 0) continue;
    for (int column = 0; column < scenes.columns; ++column) {
      const int of_subject = features.columns - scenes.columns + column;
      const double subject = features.row(item)[of_subject] - features.row(other)[of_subject];
      const double scene = scenes.row(item)[column] - scenes.row(other)[column];
      products += subject * scene;
      subject_squares += subject * subject;
      scene_squares += scene * scene;
    }
  }
  return products == 0 ? 0 : products / std::sqrt(subject_squares * scene_squares);
}

}  // namespace infoflow::audit
