// The one way from an op to a kernel.
#pragma once

#include "engine/recording.h"
#include "engine/scope.h"
#include "engine/tensor.h"

namespace infoflow {

template <class Call>
class LaunchOf final : public Launch {
 public:
  LaunchOf(kernels::Backend backend, const Call& call) : backend_(backend), call_(call) {
    const Scope scope(Call::name);
    name = Scope::path();
    if constexpr (requires { call.flops(); }) flops = call.flops();
    call_.views([&](auto&... views) { bytes += static_cast<double>((views.bytes() + ...)); });
    if constexpr (kernels::NeedsWorkspace<Call>) bytes -= static_cast<double>(call.workspace.bytes());
    if constexpr (requires { call.bytes(); }) bytes = static_cast<double>(call.bytes());
  }

  void run() const override { kernels::run_on(backend_, call_); }
  void for_each_view(const ViewVisitor& visit) override {
    call_.views([&]<class... Views>(Views&... views) {
      ((views ? visit(views, std::is_base_of_v<kernels::Out, Views>) : void()), ...);
    });
  }
  std::unique_ptr<Launch> for_cpu(const BufferSource& buffer) const override {
    Call copy = call_;
    const auto replace = [&](kernels::View& view, const auto& query) {
      view = buffer(view, kernels::workspace_floats_on(kernels::Backend::cpu, query));
    };
    if constexpr (requires { copy.has_run; }) copy.has_run = {};
    if constexpr (requires { copy.own_buffers(replace); }) copy.own_buffers(replace);
    if constexpr (kernels::NeedsWorkspace<Call>) {
      copy.workspace = {};
      replace(copy.workspace, copy);
    }
    return std::make_unique<LaunchOf>(kernels::Backend::cpu, copy);
  }
  const Call& call() const { return call_; }

 private:
  kernels::Backend backend_;
  Call call_;
};

template <class Query>
int workspace_size(Device device, const Query& query) {
  const std::int64_t floats = kernels::workspace_floats_on(device.backend, query);
  require(floats <= kMaxElements,
          "a kernel needs a workspace of more than {} elements: use a smaller batch or fewer threads", kMaxElements);
  return static_cast<int>(floats);
}

// A temporary of the size that a back end asks for; undefined if that is zero.
template <class Query>
Tensor workspace_for(Device device, const Query& query) {
  const int floats = workspace_size(device, query);
  return floats == 0 ? Tensor() : Tensor::empty({floats}, DType::f32, device);
}

// Gives the call a workspace if it has none, and runs it, or records it if a Program is being recorded.
template <class Call>
void launch(Device device, Call call) {
  Tensor workspace;
  if constexpr (kernels::NeedsWorkspace<Call>) {
    if (!call.workspace) call.workspace = (workspace = workspace_for(device, call)).out();
  }
  if (Recording* recording = Recording::current()) {
    require(recording->device.backend == device.backend, "a recorded step must stay on one device");
    recording->launches.push_back(std::make_unique<LaunchOf<Call>>(device.backend, call));
  } else {
    const Scope scope(Call::name);
    kernels::run_on(device.backend, call);
  }
}

}  // namespace infoflow
