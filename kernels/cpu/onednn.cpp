// The only file that knows oneDNN, and how its versions 2 and 3 differ.
#include "kernels/cpu/onednn.h"

#include <fmt/core.h>

#include <map>
#include <oneapi/dnnl/dnnl.hpp>
#include <unordered_map>
#include <vector>

#include "kernels/cpu/isa.h"

namespace infoflow::kernels::cpu {

std::string library_versions() { return fmt::format("oneDNN {}.{}", dnnl::version()->major, dnnl::version()->minor); }

namespace onednn {
namespace {

using dnnl::memory;
using Tag = memory::format_tag;
using Type = memory::data_type;

const dnnl::engine& engine() {
  static const dnnl::engine instance(dnnl::engine::kind::cpu, 0);
  return instance;
}

dnnl::primitive_attr attributes() {
  dnnl::primitive_attr result;
  result.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return result;
}

template <class Primitive, class... Arguments>
typename Primitive::primitive_desc describe(const Arguments&... arguments) {
#if DNNL_VERSION_MAJOR >= 3
  return {engine(), arguments..., attributes()};
#else
  return {typename Primitive::desc(arguments...), attributes(), engine()};
#endif
}

template <class Primitive, class... Arguments>
typename Primitive::primitive_desc describe_backward(const dnnl::convolution_forward::primitive_desc& forward,
                                                     const Arguments&... arguments) {
#if DNNL_VERSION_MAJOR >= 3
  return {engine(), arguments..., forward, attributes()};
#else
  return {typename Primitive::desc(arguments...), attributes(), engine(), forward};
#endif
}

Type type_of(DType dtype) { return dtype == DType::bf16 ? Type::bf16 : Type::f32; }
// Without bf16 instructions, bf16 operands are widened on the way in.
Type compute_type(DType dtype) { return active_isa() == Isa::avx512 ? type_of(dtype) : Type::f32; }

struct Operand {
  int id;
  memory::desc stored;
};

// A primitive whose last operand is its result. An operand goes through the workspace if the primitive wants another
// layout or type, and so does a result that is accumulated.
class Plan {
 public:
  Plan(const dnnl::primitive_desc& description, const std::vector<Operand>& operands, bool accumulate)
      : primitive_(description) {
    for (const Operand& operand : operands) {
      const bool is_result = &operand == &operands.back();
      const memory::desc wanted = description.query_md(dnnl::query::exec_arg_md, operand.id);
      Binding binding{memory(operand.stored, engine(), nullptr), {}, {}};
      if (wanted != operand.stored || (is_result && accumulate)) {
        binding.staged = reserve(wanted);
        dnnl::primitive_attr adding;
        dnnl::post_ops sum;
        sum.append_sum();
        if (accumulate) adding.set_post_ops(sum);
        binding.reorder = is_result ? dnnl::reorder(binding.staged, binding.stored, adding)
                                    : dnnl::reorder(binding.stored, binding.staged);
      }
      arguments_[operand.id] = binding.staged ? binding.staged : binding.stored;
      bindings_.push_back(binding);
    }
    arguments_[DNNL_ARG_SCRATCHPAD] = reserve(description.scratchpad_desc());
  }

  std::int64_t workspace_floats() const { return static_cast<std::int64_t>(workspace_bytes_ / sizeof(float)); }

  void run(std::initializer_list<void*> data, const Out& workspace, int already_staged = -1) {
    for (auto& [staged, offset] : in_workspace_) staged.set_data_handle(workspace.as<std::byte>() + offset);
    for (std::size_t index = 0; index < bindings_.size(); ++index) {
      Binding& binding = bindings_[index];
      binding.stored.set_data_handle(data.end()[static_cast<std::ptrdiff_t>(index - bindings_.size())]);
      if (binding.staged && index + 1 < bindings_.size() && static_cast<int>(index) != already_staged) {
        binding.reorder.execute(stream_, binding.stored, binding.staged);
      }
    }
    primitive_.execute(stream_, arguments_);
    if (Binding& result = bindings_.back(); result.staged) {
      result.reorder.execute(stream_, result.staged, result.stored);
    }
    stream_.wait();
  }

 private:
  struct Binding {
    memory stored, staged;
    dnnl::reorder reorder;
  };

  memory reserve(const memory::desc& description) {
    in_workspace_.emplace_back(memory(description, engine(), nullptr), workspace_bytes_);
    workspace_bytes_ += (description.get_size() + 63) / 64 * 64;
    return in_workspace_.back().first;
  }

  dnnl::primitive primitive_;
  dnnl::stream stream_{engine()};
  std::vector<Binding> bindings_;
  std::unordered_map<int, memory> arguments_;
  std::vector<std::pair<memory, std::size_t>> in_workspace_;
  std::size_t workspace_bytes_ = 0;
};

// oneDNN's names for one convolution's tensors.
struct Convolution {
  ConvShape shape;
  DType dtype;

  static memory::desc map(const MapShape& map, Type type) {
    return {{map.images, map.channels, map.height, map.width}, type, Tag::nhwc};
  }
  memory::desc weight(Type type, Tag tag) const {
    return {{shape.filters, shape.in.channels, shape.window.height, shape.window.width}, type, tag};
  }
  memory::desc stored_x() const { return map(shape.in, type_of(dtype)); }
  memory::desc stored_y() const { return map(shape.out(), type_of(dtype)); }
  memory::desc stored_weight() const { return weight(type_of(dtype), Tag::ohwi); }

  auto with_arguments(Type weight_type, auto&& make) const {
    const memory::dims strides(2, shape.window.stride);
    const memory::dims padding(2, shape.window.padding);
    return make(dnnl::algorithm::convolution_direct, map(shape.in, compute_type(dtype)), weight(weight_type, Tag::any),
                map(shape.out(), compute_type(dtype)), strides, padding, padding);
  }
  dnnl::convolution_forward::primitive_desc forward() const {
    return with_arguments(compute_type(dtype), [](const auto&... arguments) {
      return describe<dnnl::convolution_forward>(dnnl::prop_kind::forward_training, arguments...);
    });
  }
  template <class Primitive>
  typename Primitive::primitive_desc backward(Type weight_type) const {
    return with_arguments(
        weight_type, [&](const auto&... arguments) { return describe_backward<Primitive>(forward(), arguments...); });
  }
};

Plan make_plan(const ConvForward& call) {
  const Convolution conv{call.shape, call.x.dtype};
  return {conv.forward(),
          {{DNNL_ARG_SRC, conv.stored_x()}, {DNNL_ARG_WEIGHTS, conv.stored_weight()}, {DNNL_ARG_DST, conv.stored_y()}},
          false};
}

Plan make_plan(const ConvBackwardData& call) {
  const Convolution conv{call.shape, call.dy.dtype};
  return {conv.backward<dnnl::convolution_backward_data>(compute_type(conv.dtype)),
          {{DNNL_ARG_DIFF_DST, conv.stored_y()},
           {DNNL_ARG_WEIGHTS, conv.stored_weight()},
           {DNNL_ARG_DIFF_SRC, conv.stored_x()}},
          call.dx.accumulate};
}

Plan make_plan(const ConvBackwardWeight& call) {
  const Convolution conv{call.shape, call.x.dtype};
  return {conv.backward<dnnl::convolution_backward_weights>(Type::f32),
          {{DNNL_ARG_SRC, conv.stored_x()},
           {DNNL_ARG_DIFF_DST, conv.stored_y()},
           {DNNL_ARG_DIFF_WEIGHTS, conv.weight(Type::f32, Tag::ohwi)}},
          call.dweight.accumulate};
}

Plan make_plan(const Gemm& call) {
  const auto a = [&](Type type) { return memory::desc({call.m, call.k}, type, call.a_transposed ? Tag::ba : Tag::ab); };
  const auto b = [&](Type type) { return memory::desc({call.k, call.n}, type, call.b_transposed ? Tag::ba : Tag::ab); };
  const auto out = [&](Type type) { return memory::desc({call.m, call.n}, type, Tag::ab); };
  const memory::desc bias = call.bias ? memory::desc({1, call.n}, Type::f32, Tag::ab) : memory::desc();
  std::vector<Operand> operands{{DNNL_ARG_SRC, a(type_of(call.a.dtype))},
                                {DNNL_ARG_WEIGHTS, b(type_of(call.b.dtype))},
                                {DNNL_ARG_DST, out(type_of(call.out.dtype))}};
  if (call.bias) operands.insert(operands.begin(), {DNNL_ARG_BIAS, bias});
  const Type type = compute_type(call.a.dtype);
  return {describe<dnnl::matmul>(a(type), b(type), bias, out(compute_type(call.out.dtype))), operands,
          call.out.accumulate};
}

auto key(const ConvForward& call) { return call.shape.key(call.x.dtype); }
auto key(const ConvBackwardData& call) { return std::pair(call.shape.key(call.dy.dtype), call.dx.accumulate); }
auto key(const ConvBackwardWeight& call) { return std::pair(call.shape.key(call.x.dtype), call.dweight.accumulate); }
auto key(const Gemm& call) {
  return std::tuple(call.m, call.n, call.k, call.a_transposed, call.b_transposed, call.a.dtype, call.out.dtype,
                    call.bias.count, call.out.accumulate);
}

void execute(Plan& plan, const ConvForward& call) {
  plan.run({call.x.data, call.weight.data, call.y.data}, call.workspace, call.weight_is_prepared() ? 1 : -1);
}
void execute(Plan& plan, const ConvBackwardData& call) {
  plan.run({call.dy.data, call.weight.data, call.dx.data}, call.workspace);
}
void execute(Plan& plan, const ConvBackwardWeight& call) {
  plan.run({call.x.data, call.dy.data, call.dweight.data}, call.workspace);
}
// The data line up with the operands from the end, so an absent bias is passed over.
void execute(Plan& plan, const Gemm& call) {
  plan.run({call.bias.data, call.a.data, call.b.data, call.out.data}, call.workspace);
}

template <class Call>
Plan& plan_for(const Call& call) {
  const auto full_key = std::tuple(key(call), thread_count(), active_isa());
  static std::map<std::decay_t<decltype(full_key)>, Plan> plans;
  auto found = plans.find(full_key);
  try {
    if (found == plans.end()) found = plans.emplace(full_key, make_plan(call)).first;
  } catch (const dnnl::error& error) {
    throw std::runtime_error(
        fmt::format("oneDNN cannot run a {} ({}): try a smaller batch, or --precision fp32", Call::name, error.what()));
  }
  return found->second;
}

}  // namespace

bool is_wider(DType dtype) {
  const auto has = [](dnnl::cpu_isa wanted) {
    const auto bits = static_cast<unsigned>(wanted);
    return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & bits) == bits;
  };
  if (active_isa() == Isa::avx512) return dtype == DType::bf16 && has(dnnl::cpu_isa::avx512_core_amx);
  return active_isa() == Isa::portable || has(dnnl::cpu_isa::avx512_core);
}

template <class Call>
std::int64_t workspace_floats(const Call& call) {
  return plan_for(call).workspace_floats();
}

template <class Call>
void run(const Call& call) {
  execute(plan_for(call), call);
}

template std::int64_t workspace_floats(const ConvForward&);
template std::int64_t workspace_floats(const ConvBackwardData&);
template std::int64_t workspace_floats(const ConvBackwardWeight&);
template std::int64_t workspace_floats(const Gemm&);
template void run(const ConvForward&);
template void run(const ConvBackwardData&);
template void run(const ConvBackwardWeight&);
template void run(const Gemm&);

}  // namespace onednn
}  // namespace infoflow::kernels::cpu
