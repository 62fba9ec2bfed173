// What infoflow.torch calls. All tensors come and go by DLPack.
#include <nanobind/stl/function.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "apps/python/dlpack.h"
#include "engine/allocator.h"
#include "engine/stream.h"
#include "ifm/flow/borrowed_flows.h"

namespace infoflow::python {
namespace {

// How PyTorch runs its own ops at this moment.
struct Host {
  int threads = 1;
  std::uintptr_t stream = 0;
  std::function<Array(std::size_t bytes)> allocate;
};

// While one exists, the engine runs as the host does.
class AsHost {
 public:
  AsHost(const Host& host, const Array& on_device)
      : turn_(host.threads),
        stream_(device_of(on_device), std::bit_cast<kernels::cuda::Stream>(host.stream)),
        allocator_([&host](std::size_t bytes) { return storage_of(host.allocate(bytes)); }) {}

 private:
  EngineTurn turn_;
  OnStream stream_;
  WithAllocator allocator_;
};

// An array, and whether its gradient is wanted.
using Input = std::pair<Array, bool>;
// The height and width of the grid, the positions, and the gradient of the features there.
using Sampled = std::tuple<int, int, Array, Array>;

// The parameters are each critic's in turn, with a weight and then a bias for each layer.
std::vector<CriticWeights> as_critics(const std::vector<Tensor>& parameters, const FlowOptions& options) {
  const std::size_t layers = options.critic.size() + 1;
  require<UsageError>(parameters.size() % (2 * layers) == 0, "each critic must have {} layers, with biases", layers);
  std::vector<CriticWeights> critics(parameters.size() / (2 * layers), {.slope = kCriticSlope});
  for (std::size_t layer = 0; 2 * layer < parameters.size(); ++layer) {
    critics[layer / layers].weights.push_back(parameters[2 * layer]);
    critics[layer / layers].biases.push_back(parameters[2 * layer + 1]);
  }
  return critics;
}

nb::tuple evaluate_flows(const Host& host, const FlowOptions& options, const std::vector<float>& weights,
                         const std::vector<Input>& maps, const std::vector<Input>& parameters, const Array& seed,
                         bool in_bf16) {
  std::vector<Tensor> leaves;
  BorrowedLoss result;
  {
    const AsHost as_host(host, seed);
    for (const auto& [array, wants_gradient] : parameters) {
      leaves.push_back(wants_gradient ? with_gradient(borrow_dense(array)) : borrow_dense(array));
    }
    BorrowedFlows flows{.critics = as_critics(leaves, options),
                        .weights = weights,
                        .options = options,
                        .seed = borrow_dense(seed),
                        .dtype = in_bf16 ? DType::bf16 : DType::f32};
    for (const auto& [array, wants_gradient] : maps) {
      flows.maps.push_back({.map = borrow_map(array), .wants_gradient = wants_gradient});
    }
    result = evaluate(flows);
  }
  nb::list sampled;
  for (std::size_t map = 0; map < maps.size(); ++map) {
    for (const auto& [grid, positions, dfeatures] : result.gradients[map]) {
      sampled.append(nb::make_tuple(map, grid.height, grid.width, to_dlpack(positions), to_dlpack(dfeatures)));
    }
  }
  nb::list dparameters;
  for (const Tensor& leaf : leaves) dparameters.append(to_dlpack(gradient_of(leaf)));
  return nb::make_tuple(to_dlpack(result.loss), to_dlpack(result.bounds), sampled, dparameters);
}

void spread_gradients(const Host& host, const std::vector<std::pair<Array, std::vector<Sampled>>>& dmaps,
                      const Array& scale) {
  const AsHost as_host(host, scale);
  for (const auto& [dmap, sampled] : dmaps) {
    std::vector<SampledGradient> parts;
    for (const auto& [height, width, positions, dfeatures] : sampled) {
      parts.push_back({.grid = {.height = height, .width = width},
                       .positions = borrow_dense(positions),
                       .dfeatures = borrow_dense(dfeatures)});
    }
    spread_gradient(parts, borrow_dense(scale), borrow_map(dmap));
  }
}

}  // namespace

void bind_flows(nb::module_& module) {
  module.attr("CRITIC_SLOPE") = kCriticSlope;
  nb::class_<FlowOptions>(module, "FlowOptions")
      .def(nb::init<>())
      .def_rw("objective", &FlowOptions::objective)
      .def_rw("samples", &FlowOptions::samples)
      .def_rw("critic", &FlowOptions::critic)
      .def_rw("reach", &FlowOptions::reach)
      .def_rw("marginals_from_other_images", &FlowOptions::marginals_from_other_images)
      .def("check", &FlowOptions::check);
  nb::class_<Host>(module, "Host")
      .def(nb::init<int, std::uintptr_t, std::function<Array(std::size_t)>>(), nb::arg("threads"), nb::arg("stream"),
           nb::arg("allocate"));
  module.def("evaluate_flows", evaluate_flows);
  module.def("spread_gradients", spread_gradients);
}

}  // namespace infoflow::python
