#include "engine/fusion.h"

#include "engine/launch.h"
#include "kernels/cpu/conv_norm.h"

namespace infoflow {
namespace {

std::vector<int> count_views_of_each_temporary(const Recording& recording) {
  std::vector<int> counts(recording.temporaries.size());
  for (const auto& launch : recording.launches) {
    launch->for_each_view([&](const kernels::View& view, bool /*written*/) {
      if (const int temporary = Recording::resolve(view.data).temporary; temporary >= 0) ++counts[temporary];
    });
  }
  return counts;
}

bool can_join(const kernels::ConvForward& conv, const kernels::NormForward& norm) {
  return !conv.mean && !norm.running_mean && !norm.norm.pool && norm.x.data == conv.y.data &&
         norm.x.count == conv.y.count && norm.norm.in.channels == conv.shape.filters;
}

}  // namespace

void fuse_launches(Recording& recording) {
  if (recording.device.is_cuda()) return;
  const std::vector<int> views = count_views_of_each_temporary(recording);
  auto& launches = recording.launches;
  for (std::size_t index = 0; index + 1 < launches.size(); ++index) {
    const auto* conv = dynamic_cast<LaunchOf<kernels::ConvForward>*>(launches[index].get());
    const auto* norm = dynamic_cast<LaunchOf<kernels::NormForward>*>(launches[index + 1].get());
    if (conv == nullptr || norm == nullptr || !can_join(conv->call(), norm->call())) continue;
    const int between = Recording::resolve(conv->call().y.data).temporary;
    if (between < 0 || views[between] != 2 || !recording.temporaries[between].storage.expired()) continue;
    kernels::ConvNormForward call{.conv = conv->call(), .norm = norm->call().norm, .residual = norm->call().residual};
    call.conv.y = norm->call().y;
    auto joined = std::make_unique<LaunchOf<kernels::ConvNormForward>>(recording.device.backend, call);
    joined->name = conv->name.substr(0, conv->name.rfind('/') + 1) + kernels::ConvNormForward::name;
    launches[index].reset();
    launches[index + 1] = std::move(joined);
    recording.temporaries[between].bytes = 0;
  }
  std::erase(launches, nullptr);
}

}  // namespace infoflow
