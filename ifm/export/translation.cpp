#include "ifm/export/translation.h"

#include "engine/autograd.h"
#include "engine/scope.h"
#include "ifm/export/operand.h"

namespace infoflow::onnx {
namespace {

Translations all_translations() {
  Translations all = tensor_ops();
  all.merge(layer_ops());
  all.merge(transformer_ops());
  all["result"] = [](const Call& call) { return Result{.value = call.inputs[0].in(Layout::engine)}; };
  return all;
}

// A model also computes taps and other things that its logits do not need.
std::vector<bool> needed_ops(const Trace& trace) {
  std::vector<bool> needed(trace.ops.size());
  needed.back() = true;
  for (std::size_t op = needed.size() - 1; op > 0; --op) {
    for (const Trace::Source& source : trace.ops[op].sources) {
      if (needed[op] && !source.is_constant()) needed[source.op] = true;
    }
  }
  return needed;
}

using Outputs = std::vector<Operand>;

Result translate_op(const Trace::Op& op, const std::vector<Outputs>& earlier) {
  static const Translations kTranslations = all_translations();
  const auto translation = kTranslations.find(op.call.name);
  require<Untranslatable>(translation != kTranslations.end(), "it has no translation to ONNX");
  Call call{.op = op.call};
  for (std::size_t index = 0; index < op.sources.size(); ++index) {
    const Trace::Source& source = op.sources[index];
    const Tensor& tensor = op.call.inputs[index];
    const Operand operand = source.is_constant() ? Operand(tensor) : earlier[source.op][source.output];
    if (index == 0) call.unshaped = operand;
    call.inputs.push_back(operand.reshaped(tensor.shape()));
  }
  return translation->second(call);
}

}  // namespace

Value translate(const std::function<Tensor(const Tensor&)>& function, const Value& input, Shape image) {
  const NoGradient no_gradient;
  image.insert(image.begin(), kTracedImages);
  const Trace trace = Trace::of(image, function);
  const std::vector<bool> needed = needed_ops(trace);
  std::vector<Outputs> outputs(trace.ops.size());
  outputs[0] = {Operand(input, Layout::engine, image)};
  Result result;
  for (std::size_t index = 1; index < trace.ops.size(); ++index) {
    if (!needed[index]) continue;
    const Trace::Op& op = trace.ops[index];
    const Scope scope(op.scope);
    try {
      result = translate_op(op, outputs);
      for (const Tensor& output : op.call.outputs) {
        const Value& value = outputs[index].empty() ? result.value : result.second;
        if (output) outputs[index].emplace_back(value, result.layout, output.shape());
      }
    } catch (const Untranslatable& reason) {
      fail("this model cannot be exported because of {}{}: {}", op.call.name, op.scope.empty() ? "" : " in " + op.scope,
           reason.what());
    }
  }
  return result.value;
}

}  // namespace infoflow::onnx
