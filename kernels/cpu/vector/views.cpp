// Blends two rows as vectors, and then picks the columns from that.
#include "kernels/views.h"

#include "kernels/cpu/vector/simd.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA {
namespace {

struct Buffers {
  Taps* columns;
  float *blended, *row;

  Buffers(Carver& carver, const RenderViews& call)
      : columns(carver.take<Taps>(call.side)),
        blended(carver.take<float>(3 * call.side)),
        row(carver.take<float>(3 * call.side)) {}
};

template <class T>
void render(const RenderViews call, int view, const Buffers buffers) {
  const ViewPlan plan = call.plans.as<ViewPlan>()[view];
  const int pitch = 3 * call.side;
  const T* image = call.images.as<T>() + call.start_of_image(view);
  for (int x = 0; x < call.side; ++x) buffers.columns[x] = call.taps(plan.left, plan.across, x);
  for (int y = 0; y < call.side; ++y) {
    const Taps rows = call.taps(plan.top, plan.down, y);
    const T* upper = image + rows.low * pitch;
    const T* lower = image + rows.high * pitch;
    for (int i = 0; i < pitch; ++i) buffers.blended[i] = blend(float(upper[i]), float(lower[i]), rows.share);
    for (int x = 0; x < call.side; ++x) {
      const auto [low, high, share] = buffers.columns[x];
      for (int c = 0; c < 3; ++c) {
        buffers.row[3 * x + c] = blend(buffers.blended[3 * low + c], buffers.blended[3 * high + c], share);
      }
    }
    for (int x = 0; x < call.side; ++x) plan.recolour(buffers.row + 3 * x);
    copy_row(call.rendered.as<T>() + (view * call.side + y) * pitch, buffers.row, pitch);
  }
}

}  // namespace

template <>
void run(const PlanViews& call) {
  run_each_item(call, 1024);
}

template <>
std::int64_t workspace_floats(const RenderViews& call) {
  return count_parts(call.view_count()) * floats_for<Buffers>(call);
}

template <>
void run(const RenderViews& call) {
  with_float_type(call.images.dtype, [&]<class T>() {
    for_each_part(call.view_count(), count_parts(call.view_count()), [&](int part, int begin, int end) {
      for (int view = begin; view < end; ++view) render<T>(call, view, carve<Buffers>(call.workspace.as(), part, call));
    });
  });
}

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA
