#include <climits>
#include <map>

#include "kernels/cuda/advice.h"
#include "kernels/cuda/algorithm_choice.h"
#include "kernels/cuda/context.h"
#include "kernels/cuda/cudnn_descriptors.h"
#include "kernels/cuda/late_library.h"
#include "kernels/cuda/libraries.h"

namespace infoflow::kernels::cuda {
namespace {

constexpr std::size_t kMostWorkspaceBytes = sizeof(float) * INT_MAX;  // a view counts its floats with an int

// Lives as long as the process: destroying it at exit would race with the runtime's own teardown.
cudnnHandle_t handle() {
  static cudnnContext* const instance = [] {
    load_cublas();
    cudnnHandle_t created = nullptr;
    check(cudnnCreate(&created), "starting, which needs all of cuDNN 9's libraries, built for this CUDA version");
    return created;
  }();
  static Stream bound = nullptr;
  if (bound != stream()) check(cudnnSetStream(instance, stream()), "choosing a stream");
  bound = stream();
  return instance;
}

// Takes one of the deterministic algorithms that cuDNN's heuristics rank. A timed search could choose differently in
// each run, and so change the results' bits.
class Plan {
 public:
  explicit Plan(const CudnnCall& call) : descriptors_(call.shape, call.dtype) {
    const CudnnDescriptors& d = descriptors_;
    bool found = false;
    if (call.pass == ConvPass::forward) {
      found = choose<cudnnConvolutionFwdAlgoPerf_t>(cudnnGetConvolutionForwardAlgorithm_v7,
                                                    cudnnGetConvolutionForwardWorkspaceSize, d.x.get(), d.weight.get(),
                                                    d.y.get());
    } else if (call.pass == ConvPass::backward_data) {
      found = choose<cudnnConvolutionBwdDataAlgoPerf_t>(cudnnGetConvolutionBackwardDataAlgorithm_v7,
                                                        cudnnGetConvolutionBackwardDataWorkspaceSize, d.weight.get(),
                                                        d.y.get(), d.x.get());
    } else {
      found = choose<cudnnConvolutionBwdFilterAlgoPerf_t>(cudnnGetConvolutionBackwardFilterAlgorithm_v7,
                                                          cudnnGetConvolutionBackwardFilterWorkspaceSize, d.x.get(),
                                                          d.y.get(), d.weight.get());
    }
    if (!found) throw std::runtime_error(explain_refusal(call.shape));
  }

  std::size_t workspace_bytes() const { return workspace_bytes_; }

  cudnnStatus_t run(const CudnnCall& call) const {
    const CudnnDescriptors& d = descriptors_;
    const float one = 1.0F;
    const float keep = call.accumulate ? 1.0F : 0.0F;
    if (call.pass == ConvPass::forward) {
      return cudnnConvolutionForward(handle(), &one, d.x.get(), call.x, d.weight.get(), call.weight,
                                     d.convolution.get(), static_cast<cudnnConvolutionFwdAlgo_t>(algorithm_),
                                     call.workspace, workspace_bytes_, &keep, d.y.get(), call.y);
    }
    if (call.pass == ConvPass::backward_data) {
      return cudnnConvolutionBackwardData(handle(), &one, d.weight.get(), call.weight, d.y.get(), call.y,
                                          d.convolution.get(), static_cast<cudnnConvolutionBwdDataAlgo_t>(algorithm_),
                                          call.workspace, workspace_bytes_, &keep, d.x.get(), call.x);
    }
    return cudnnConvolutionBackwardFilter(handle(), &one, d.x.get(), call.x, d.y.get(), call.y, d.convolution.get(),
                                          static_cast<cudnnConvolutionBwdFilterAlgo_t>(algorithm_), call.workspace,
                                          workspace_bytes_, &keep, d.weight.get(), call.weight);
  }

 private:
  template <class Candidate>
  bool choose(auto rank, auto measure_workspace, auto first, auto second, auto result) {
    cudnnConvolutionDescriptor_t convolution = descriptors_.convolution.get();
    std::array<Candidate, 16> candidates{};
    int count = 0;
    const cudnnStatus_t status = rank(handle(), first, second, convolution, result, static_cast<int>(candidates.size()),
                                      &count, candidates.data());
    if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED) return false;
    check(status, "ranking its algorithms");
    const auto use_arithmetic_of = [&](const Candidate& candidate) {
      check(cudnnSetConvolutionMathType(convolution, descriptors_.math_for(candidate.mathType)),
            "choosing the arithmetic");
    };
    std::vector<Candidate> usable;
    std::vector<std::size_t> workspaces;
    for (const Candidate& candidate : std::span(candidates).first(count)) {
      if (candidate.status != CUDNN_STATUS_SUCCESS || candidate.determinism != CUDNN_DETERMINISTIC) continue;
      use_arithmetic_of(candidate);
      std::size_t bytes = 0;
      if (measure_workspace(handle(), first, second, convolution, result, candidate.algo, &bytes) !=
          CUDNN_STATUS_SUCCESS) {
        continue;
      }
      usable.push_back(candidate);
      workspaces.push_back(bytes);
    }
    const auto chosen = choose_algorithm(workspaces, std::min(gpu().memory_bytes, kMostWorkspaceBytes));
    if (!chosen) return false;
    use_arithmetic_of(usable[*chosen]);
    algorithm_ = usable[*chosen].algo;
    workspace_bytes_ = workspaces[*chosen];
    return true;
  }

  CudnnDescriptors descriptors_;
  int algorithm_ = 0;
  std::size_t workspace_bytes_ = 0;
};

const Plan& plan_for(const CudnnCall& call) {
  static std::map<std::pair<ConvPass, decltype(call.shape.key(call.dtype))>, Plan> plans;
  return plans.try_emplace({call.pass, call.shape.key(call.dtype)}, call).first->second;
}

}  // namespace

int cudnn_workspace_floats(const CudnnCall& call) {
  return static_cast<int>((plan_for(call).workspace_bytes() + sizeof(float) - 1) / sizeof(float));
}

void cudnn_convolve(const CudnnCall& call) { check(plan_for(call).run(call), "running a convolution"); }

}  // namespace infoflow::kernels::cuda
