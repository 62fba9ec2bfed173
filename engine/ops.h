// The differentiable operations. Maps are NHWC. Activations are fp32 or bf16; weights and their gradients are fp32.
#pragma once

#include "engine/autograd.h"
#include "kernels/batch_order.h"
#include "kernels/convolution.h"
#include "kernels/random.h"

namespace infoflow {

using kernels::RandomStream;
using kernels::Window;

// Elementwise. Two operands broadcast as in NumPy, and the result has the first one's type.

Tensor operator+(const Tensor& a, const Tensor& b);
Tensor operator-(const Tensor& a, const Tensor& b);
Tensor operator*(const Tensor& a, const Tensor& b);
Tensor operator/(const Tensor& a, const Tensor& b);
// scale * x + shift
Tensor affine(const Tensor& x, float scale, float shift = 0.0F);
Tensor cast(const Tensor& x, DType dtype);
Tensor exp(const Tensor& x);
Tensor log(const Tensor& x);
Tensor sqrt(const Tensor& x);
Tensor sigmoid(const Tensor& x);
Tensor tanh(const Tensor& x);
Tensor softplus(const Tensor& x);
Tensor leaky_relu(const Tensor& x, float slope);
// leaky_relu(a + b) in one pass.
Tensor add_leaky_relu(const Tensor& a, const Tensor& b, float slope);
inline Tensor relu(const Tensor& x) { return leaky_relu(x, 0.0F); }

// Rearranging. Each makes a copy.

Tensor permute(const Tensor& x, const std::vector<int>& axes);
Tensor slice(const Tensor& x, int axis, int begin, int end);
// Element `count` along the axis becomes the first. A negative count turns the other way.
Tensor rotate(const Tensor& x, int axis, int count);
Tensor flip(const Tensor& x, int axis);
Tensor concatenate(const std::vector<Tensor>& parts, int axis);

// Reductions. Sums and means are fp32, and keep a reduced axis with an extent of 1.

Tensor sum(const Tensor& x);
Tensor sum(const Tensor& x, int axis);
Tensor mean(const Tensor& x);
Tensor mean(const Tensor& x, int axis);
// Along the last axis, as i32.
Tensor argmax(const Tensor& x);

// Layers.

// x[..., inputs] weight[outputs, inputs]^T + bias. The bias is optional.
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {});

// The mean and biased variance of each channel.
struct Moments {
  Tensor mean, variance;
};

struct ConvOptions {
  int stride = 1, padding = 0;
  Moments* moments = nullptr;  // if set, receives the result's, for a batch norm that follows
};
// The weight is [filters, height, width, channels].
Tensor conv2d(const Tensor& x, const Tensor& weight, const ConvOptions& options = {});

// The share of the way to a batch's moments that the running ones move in a step.
inline constexpr float kNormMomentum = 0.1F;

struct NormOptions {
  bool training = true;      // use the batch's moments, and move the running ones towards them
  float slope = 1.0F;        // of a LeakyReLU after the norm: 1 is none, and 0 is ReLU
  bool pool = false;         // 2x2 max-pooling after that
  Moments known;             // the batch's moments, if `conv2d` has given them
  bool reuse_input = false;  // nothing else reads x, so its gradient may take its place in memory
  Tensor residual;           // if defined, added before the activation; not with pooling
};
Tensor batch_norm(const Tensor& x, const Tensor& gamma, const Tensor& beta, const Moments& running,
                  const NormOptions& options = {});

Tensor max_pool2d(const Tensor& x, const Window& window);
Tensor average_pool2d(const Tensor& x, const Window& window);

// The mean of each channel, as [images, channels] in the map's type.
Tensor global_average_pool(const Tensor& x);

struct Grid {
  int height = 1, width = 1;
  bool align_corners = false;
};
Tensor upsample_bilinear(const Tensor& x, const Grid& grid);
// The features of `upsample_bilinear(map, grid)` at i32 positions[images, ...], each y * width + x and on the grid.
// Only those are computed. The result is [images, ..., channels].
Tensor sample_features(const Tensor& map, const Grid& grid, const Tensor& positions);

// Losses and scores, in fp32, of logits[rows, classes] against i32 labels[rows].

struct CrossEntropyOptions {
  Tensor weights;          // optional, fp32 [rows], with no gradient: the loss is sum(weight * row's loss) / rows
  float smoothing = 0.0F;  // the share of each target that is spread evenly over all classes
};
// The mean over the rows.
Tensor cross_entropy(const Tensor& logits, const Tensor& labels, const CrossEntropyOptions& options = {});
// Each row's, as [rows].
Tensor row_cross_entropy(const Tensor& logits, const Tensor& labels);
// The share of rows whose label is the first class with the largest logit. It has no gradient.
Tensor accuracy(const Tensor& logits, const Tensor& labels);

// Tables of any type. These have no gradient. An index outside its table gives NaN, or -1 in i32.

// table[indexes[i], ...] for i32 indexes[count], as [count, ...].
Tensor look_up(const Tensor& table, const Tensor& indexes);
// table[rows[i], columns[i], ...], as [count, ...].
Tensor look_up(const Tensor& table, const Tensor& rows, const Tensor& columns);
// Which example each image of this step's batch is, as i32 [images].
Tensor example_ids(const kernels::BatchOrder& order, const Tensor& step, int images);
// Copies into a tensor of the same size and type that outlives the step. Unlike `assign`, this can be recorded.
void store(const Tensor& to, const Tensor& from);

// Random draws. `step` is an i32 counter, or undefined for step 0.

RandomStream random_stream(std::uint32_t seed, std::string_view name);
// The same on the first rank, and another stream on each other rank.
RandomStream rank_stream(std::uint32_t seed, std::string_view name);

struct Draw {
  RandomStream random;
  Tensor step;
  Device device;
};
Tensor random_uniform(const Draw& draw, const Shape& shape, float low, float high, DType dtype = DType::f32);
Tensor random_normal(const Draw& draw, const Shape& shape, DType dtype = DType::f32);

struct Positions {
  Tensor joint;  // [images, samples]
  Tensor pairs;  // [images, samples, 2]: the joint position, and an independent one
};
// A `reach` above zero keeps the independent position within that many rows and columns of the joint one.
Positions draw_positions(const Draw& draw, int images, int samples, const Grid& grid, int reach = 0);

}  // namespace infoflow
