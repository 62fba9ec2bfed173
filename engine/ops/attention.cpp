#include "kernels/attention.h"

#include "engine/ops/support.h"
#include "engine/transformer_ops.h"

namespace infoflow {

using namespace ops;

Tensor attention(const Tensor& qkv, int heads, Tensor* first_token) {
  require_floats("attention", {qkv});
  require(qkv.rank() == 3 && heads > 0 && qkv.extent(2) % (3 * heads) == 0,
          "attention needs [images, tokens, 3 * heads * head size], not {} for {} heads", to_string(qkv.shape()),
          heads);
  const kernels::AttentionShape shape{
      .images = qkv.extent(0), .tokens = qkv.extent(1), .heads = heads, .head_size = qkv.extent(2) / (3 * heads)};
  require(shape.head_size % kernels::kHeadSizeStep == 0 && shape.head_size <= kernels::kMaxHeadSize,
          "attention needs a head size that is a multiple of {} and at most {}, not {}", kernels::kHeadSizeStep,
          kernels::kMaxHeadSize, shape.head_size);
  const Device device = qkv.device();
  Tensor y = empty_like(qkv, {shape.images, shape.tokens, shape.channels()});
  const Tensor log_sums = empty_floats(qkv, {shape.images, heads, shape.tokens});
  launch(device, kernels::AttentionForward{.shape = shape, .qkv = qkv.in(), .y = y.out(), .log_sums = log_sums.out()});
  if (first_token != nullptr) {
    *first_token = empty_floats(qkv, {shape.images, shape.tokens});
    launch(device, kernels::FirstTokenAttention{
                       .shape = shape, .qkv = qkv.in(), .log_sums = log_sums.in(), .shares = first_token->out()});
  }
  trace_op({.name = "attention",
            .inputs = {qkv},
            .outputs = {y, first_token != nullptr ? *first_token : Tensor()},
            .numbers = {{"heads", heads}}});
  record_backward(y, {qkv}, [=, y = y.detach()](const Tensor& dy) {
    launch(device, kernels::AttentionBackward{.shape = shape,
                                              .qkv = qkv.in(),
                                              .y = y.in(),
                                              .log_sums = log_sums.in(),
                                              .dy = dy.in(),
                                              .dqkv = gradient_sink(qkv)});
  });
  return y;
}

Tensor rank_mask(const Tensor& scores, int begin, int end) {
  require(scores && scores.dtype() == DType::f32, "rank_mask needs fp32 scores");
  Tensor mask = empty_floats(scores, scores.shape());
  launch(scores.device(),
         kernels::RankMask{
             .scores = scores.in(), .mask = mask.out(), .columns = scores.extent(-1), .begin = begin, .end = end});
  trace_op({.name = "rank_mask", .inputs = {scores}, .outputs = {mask}, .numbers = {{"begin", begin}, {"end", end}}});
  return mask;
}

}  // namespace infoflow
