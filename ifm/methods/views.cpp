#include "ifm/methods/views.h"

#include "engine/launch.h"
#include "ifm/data/source.h"
#include "ifm/methods/flows.h"
#include "ifm/settings/descent.h"
#include "kernels/views.h"

namespace infoflow {
namespace {

const Setting<double> kViewArea({.name = "view-area",
                                 .help = "The least share of the image that a view shows",
                                 .fallback = "0.6",
                                 .least = 0.05,
                                 .most = 1});
const Setting<double> kViewJitter({.name = "view-jitter",
                                   .help = "The largest change of a view's contrast, brightness and saturation",
                                   .fallback = "0.2",
                                   .most = 1});

}  // namespace

const SettingGroup kViewSettings{
    .title = "Views", .settings = {&kViewArea, &kViewJitter}, .why_idle = unless_across_views};

Batch with_views(const Batch& batch, const Settings& settings, const StepCounter& counter) {
  if (!is_across_views(settings)) return batch;
  const Scope scope("views");
  const Device device = batch.images.device();
  const int images = batch.images.extent(0);
  const int side = batch.images.extent(1);
  const Tensor plans = Tensor::empty({2 * images, kernels::kViewPlanFloats}, DType::f32, device);
  launch(device, kernels::PlanViews{.random = rank_stream(settings[kSeed], "views"),
                                    .step = counter.tensor().in(),
                                    .side = side,
                                    .least_area = static_cast<float>(settings[kViewArea]),
                                    .jitter = static_cast<float>(settings[kViewJitter]),
                                    .flip = settings[kFlip],
                                    .plans = plans.out()});
  const Tensor views = Tensor::empty({2 * images, side, side, 3}, batch.images.dtype(), device);
  launch(device,
         kernels::RenderViews{.images = batch.images.in(), .plans = plans.in(), .side = side, .rendered = views.out()});

  std::vector<int> rows(2 * images);
  for (int view = 0; view < 2 * images; ++view) rows[view] = view % images;
  const Tensor image_of_view = Tensor::from(rows, {2 * images}, device);
  return {.images = views,
          .labels = look_up(batch.labels, image_of_view),
          .weights = batch.weights ? look_up(batch.weights, image_of_view) : Tensor()};
}

}  // namespace infoflow
