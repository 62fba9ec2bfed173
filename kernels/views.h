// Makes random views of a batch's images: a crop of each, resized bilinearly, perhaps mirrored, and recoloured.
#pragma once

#include "kernels/random.h"
#include "kernels/upsample.h"

namespace infoflow::kernels {

// How one view is made. Lengths are in the image's pixels.
struct ViewPlan {
  float top, down;     // where the first row lies, and the way to the next
  float left, across;  // the same for columns, which run backwards in a mirrored view
  float contrast, brightness, saturation;

  INFOFLOW_HD void recolour(float* colour) const {
    const float grey = (colour[0] + colour[1] + colour[2]) * (1.0F / 3);
    for (int c = 0; c < 3; ++c) colour[c] = contrast * blend(grey, colour[c], saturation) + brightness;
  }
};
inline constexpr int kViewPlanFloats = sizeof(ViewPlan) / sizeof(float);

struct PlanViews {
  static constexpr const char* name = "plan_views";
  static constexpr float kMostLogAspect = 0.28F;  // 4:3
  RandomStream random;
  In step;
  int side = 0;
  float least_area = 1;  // a crop's share of the image is uniform from this to 1
  float jitter = 0;      // the largest change of contrast, brightness and saturation
  bool flip = false;     // mirrors half of the views
  Out plans;             // fp32 [views, kViewPlanFloats]

  void views(auto&& visit) { visit(step, plans); }

  INFOFLOW_HD int items() const { return plans.count / kViewPlanFloats; }
  INFOFLOW_HD void compute(int view) const {
    const RandomBits place = random.bits(current_step(step), view, 0);
    const RandomBits look = random.bits(current_step(step), view, 1);
    const auto either_way = [](std::uint32_t bits, float most) { return (2 * uniform(bits) - 1) * most; };
    const float area = least_area + (1 - least_area) * uniform(place[0]);
    // A large crop must be nearly square, to fit.
    const float aspect = expf(either_way(place[1], fminf(kMostLogAspect, -logf(area))));
    const float height = sqrtf(area / aspect);
    const float width = sqrtf(area * aspect);
    const auto extent = static_cast<float>(side);
    const float left = uniform(place[3]) * (1 - width) * extent + (width - 1) / 2;
    const bool mirrored = flip && below(look[0], 2) == 1;
    plans.as<ViewPlan>()[view] = {.top = uniform(place[2]) * (1 - height) * extent + (height - 1) / 2,
                                  .down = height,
                                  .left = mirrored ? left + width * (extent - 1) : left,
                                  .across = mirrored ? -width : width,
                                  .contrast = 1 + either_way(look[1], jitter),
                                  .brightness = either_way(look[2], jitter),
                                  .saturation = 1 + either_way(look[3], jitter)};
  }
};

// View v is of image v % images.
struct RenderViews {
  static constexpr const char* name = "render_views";
  In images;  // [images, side, side, 3]
  In plans;   // fp32 [views, kViewPlanFloats]
  int side = 0;
  Out rendered;  // [views, side, side, 3]
  Out workspace;

  void views(auto&& visit) { visit(images, plans, rendered, workspace); }

  INFOFLOW_HD int view_count() const { return plans.count / kViewPlanFloats; }
  INFOFLOW_HD int start_of_image(int view) const { return 3 * side * side * view % images.count; }
  INFOFLOW_HD Taps taps(float first, float stride, int at) const {
    const float position =
        std::min(std::max(first + stride * static_cast<float>(at), 0.0F), static_cast<float>(side - 1));
    const int low = static_cast<int>(position);
    return {.low = low, .high = std::min(low + 1, side - 1), .share = position - static_cast<float>(low)};
  }

  INFOFLOW_HD int items() const { return rendered.count / 3; }
  INFOFLOW_HD void compute(int pixel) const {
    const int area = side * side;
    const ViewPlan plan = plans.as<ViewPlan>()[pixel / area];
    const Taps rows = taps(plan.top, plan.down, pixel % area / side);
    const Taps columns = taps(plan.left, plan.across, pixel % side);
    const int image = start_of_image(pixel / area);
    std::array<float, 3> colour{};
    for (int c = 0; c < 3; ++c) {
      const auto column = [&](int x) {
        return blend(images.load(image + 3 * (rows.low * side + x) + c),
                     images.load(image + 3 * (rows.high * side + x) + c), rows.share);
      };
      colour[c] = blend(column(columns.low), column(columns.high), columns.share);
    }
    plan.recolour(colour.data());
    for (int c = 0; c < 3; ++c) rendered.store(3 * pixel + c, colour[c]);
  }
};

}  // namespace infoflow::kernels
