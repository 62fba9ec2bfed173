// The data set of --data.
#include <algorithm>
#include <cmath>

#include "ifm/data/sources.h"
#include "ifm/data/stored_images.h"

namespace infoflow {

std::unique_ptr<Dataset> open_image_files(const Settings& settings, const Target& target, DataContext& context,
                                          const TrainedOn* trained) {
  const ImageSurvey survey({.source = settings.data,
                            .purpose = trained != nullptr ? Purpose::test : Purpose::train,
                            .given = {.path_column = settings.path_column,
                                      .label_column = settings.label_column,
                                      .split_column = settings.split_column,
                                      .attribute_columns = settings.attribute_columns},
                            .inherited = {.split_seed = settings.split_seed},
                            .rules = 1,
                            .cache = settings.cache,
                            .say = context.say});
  const int size = settings.size > 0 ? settings.size : std::clamp(survey.median_side(), 32, 224);
  // With ImageNet's moments, which pretrained weights expect.
  const Preprocessing wanted{.size = size,
                             .resize = static_cast<int>(std::lround(size / settings.crop)),
                             .mean = {0.485, 0.456, 0.406},
                             .deviation = {0.229, 0.224, 0.225}};
  return make_stored_images(load_image_set(survey, wanted, trained), settings, target);
}

}  // namespace infoflow
