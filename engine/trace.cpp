#include "engine/trace.h"

#include <algorithm>

#include "engine/autograd.h"
#include "engine/program.h"
#include "engine/recording.h"
#include "engine/scope.h"

namespace infoflow {
namespace {

// The same for every part of a temporary. While a recording lasts, no address is used twice.
std::uintptr_t buffer_of(const kernels::View& view) {
  return reinterpret_cast<std::uintptr_t>(view.data) - Recording::resolve(view.data).offset;
}

// Follows the input through a recording's launches, and takes those that depend on it out of the recording.
class Tracer {
 public:
  Tracer(Trace& trace, const Tensor& input) : ops_(trace.ops), launches_(Recording::current()->launches) {
    ops_.push_back({.call = {.name = "input", .outputs = {input}}});
    sources_[buffer_of(input.in())] = {.op = 0};
    active = this;
  }
  ~Tracer() { active = nullptr; }
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;

  void add(const OpCall& call) {
    follow_new_launches();
    Trace::Op op{.call = call, .scope = Scope::path()};
    for (const Tensor& input : call.inputs) op.sources.push_back(source_of(input.in()));
    for (int output = 0; output < std::ssize(call.outputs); ++output) {
      const auto varying = sources_.find(buffer_of(call.outputs[output].in()));
      if (varying != sources_.end()) varying->second = {.op = next_op(), .output = output};
    }
    ops_.push_back(std::move(op));
  }

  static inline thread_local Tracer* active = nullptr;

 private:
  int next_op() const { return static_cast<int>(ops_.size()); }

  Trace::Source source_of(const kernels::View& view) const {
    const auto found = sources_.find(buffer_of(view));
    return found == sources_.end() ? Trace::Source{} : found->second;
  }

  void follow_new_launches() {
    for (std::unique_ptr<Launch>& launch : std::span(launches_).subspan(followed_)) {
      bool varies = false;
      launch->for_each_view([&](kernels::View& view, bool /*written*/) { varies |= !source_of(view).is_constant(); });
      if (!varies) continue;
      launch->for_each_view([&](kernels::View& view, bool written) {
        if (written) sources_[buffer_of(view)] = {.op = next_op()};
      });
      ops_.push_back({.call = {.name = "the kernel " + launch->name}});
      launch.reset();
    }
    std::erase(launches_, nullptr);
    followed_ = launches_.size();
  }

  std::vector<Trace::Op>& ops_;
  std::vector<std::unique_ptr<Launch>>& launches_;
  std::size_t followed_ = 0;
  std::map<std::uintptr_t, Trace::Source> sources_;  // of the buffers that depend on the input
};

}  // namespace

void trace_op(const OpCall& call) {
  if (Tracer::active != nullptr) Tracer::active->add(call);
}

Trace Trace::of(const Shape& input, const std::function<Tensor(const Tensor&)>& function) {
  const Device cpu;
  const NoGradient no_gradient;
  Trace trace;
  Program constants(cpu, [&] {
    const Tensor x = Tensor::empty(input, DType::f32, cpu);
    Tracer tracer(trace, x);
    tracer.add({.name = "result", .inputs = {function(x)}});
  });
  constants.run();
  return trace;
}

}  // namespace infoflow
