// The ops that lead from a function's input to its result, for writing that function in another format.
#pragma once

#include <functional>
#include <map>

#include "engine/tensor.h"

namespace infoflow {

struct OpCall {
  std::string name;  // as ops.h has it
  // An optional one that is absent is undefined.
  std::vector<Tensor> inputs, outputs;
  std::map<std::string, double> numbers;
  std::vector<int> axes;
};

// An op calls this after its launches. It stands for all the ops that it has called for the same outputs.
void trace_op(const OpCall& call);

struct Trace {
  // The output of an op that a tensor is, perhaps reshaped.
  struct Source {
    int op = -1;  // negative for a constant: a tensor that does not depend on the input
    int output = 0;

    bool is_constant() const { return op < 0; }
  };
  struct Op {
    OpCall call;
    std::vector<Source> sources;  // of its inputs
    std::string scope;
  };

  // The first is "input", and the last is "result", whose one input is what the function returned. A kernel that no op
  // has claimed is here as "the kernel NAME", with no inputs, so that its output never passes for a constant.
  std::vector<Op> ops;

  // On the CPU, in fp32. Only the constants are computed; all other tensors have their shapes and no values.
  static Trace of(const Shape& input, const std::function<Tensor(const Tensor&)>& function);
};

}  // namespace infoflow
