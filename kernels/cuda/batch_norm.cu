// A thread keeps one pack of channels, with its constants in registers, and walks over pixels.
#include "kernels/cuda/channel_sums.cuh"

namespace infoflow::kernels::cuda {
namespace {

struct ChannelGrid {
  int lanes;
  dim3 blocks;

  ChannelGrid(DType dtype, int rows, int channels, int blocks_per_multiprocessor) {
    const int packs = channels / pack_width(dtype, channels);
    lanes = std::min(next_power_of_two(packs), kWarp);
    const int groups = ceil_div(packs, lanes);
    const int most = ceil_div(blocks_per_multiprocessor * gpu().multiprocessors, groups);
    blocks = dim3(std::clamp(ceil_div(rows, kThreads / lanes), 1, most), groups);
  }
  int parts() const { return static_cast<int>(blocks.x); }
};

template <int kWidth>
struct Walk {
  int channel, first_row, row_step;

  INFOFLOW_DEVICE explicit Walk(int lanes)
      : channel((block_y() * lanes + (thread_index() & (lanes - 1))) * kWidth),
        first_row(global_index() / lanes),
        row_step(blocks_x() * kThreads / lanes) {}
};

// norm(x) = (x - mean) * scale + beta
template <int kWidth>
struct Constants {
  Floats<kWidth> mean, scale, beta;

  INFOFLOW_DEVICE Constants(const Normalization& norm, int channel)
      : mean(load<kWidth>(norm.mean.as() + channel)),
        scale(load<kWidth>(norm.gamma.as() + channel)),
        beta(load<kWidth>(norm.beta.as() + channel)) {
    const Floats<kWidth> variance = load<kWidth>(norm.variance.as() + channel);
#pragma unroll
    for (int i = 0; i < kWidth; ++i) scale[i] *= norm.inverse_deviation(variance[i]);
  }
  INFOFLOW_DEVICE float apply(float x, int i) const { return fmaf(x - mean[i], scale[i], beta[i]); }
};

// The pooling windows of a batch, or its pixels without pooling.
struct Windows {
  Divisor across, down;
  int count;

  Windows(int images, int height, int width) : across(width), down(height), count(images * height * width) {}
};

// One warp adds one channel's partial sums.
INFOFLOW_DEVICE Floats<2> add_partials(const float* partials, int channel, int channels, int blocks) {
  Floats<2> sums{};
#pragma unroll 4
  for (int block = lane_index(); block < blocks; block += kWarp) {
    sums[0] += partials[channel * blocks + block];
    sums[1] += partials[(channels + channel) * blocks + block];
  }
  return {warp_sum(sums[0]), warp_sum(sums[1])};
}

template <class T, int kWidth>
__global__ void __launch_bounds__(kThreads) moment_sums(const __grid_constant__ ChannelMoments call, int lanes) {
  const int channels = call.mean.count;
  const int rows = call.x.count / channels;
  const Walk<kWidth> walk(lanes);
  ChannelSums<kWidth> sums;
  if (walk.channel < channels) {
    const Floats<kWidth> pivot = load<kWidth>(call.x.as<T>() + walk.channel);
#pragma unroll 4
    for (int row = walk.first_row; row < rows; row += walk.row_step) {
      const Floats<kWidth> x = load<kWidth>(call.x.as<T>() + row * channels + walk.channel);
#pragma unroll
      for (int i = 0; i < kWidth; ++i) {
        sums.first[i] += x[i] - pivot[i];
        sums.second[i] += (x[i] - pivot[i]) * (x[i] - pivot[i]);
      }
    }
  }
  sums.store_partials(lanes, channels, shared_memory<float>(), call.workspace.as());
}

__global__ void __launch_bounds__(kThreads)
    moments_finish(const __grid_constant__ ChannelMoments call, int blocks, bool pivoted) {
  const int channel = global_index() / kWarp;
  if (channel >= call.mean.count) return;
  const float pivot = pivoted ? call.x.load(channel) : 0.0F;
  const Floats<2> sums = add_partials(call.workspace.as(), channel, call.mean.count, blocks);
  if (lane_index() == 0) call.finish(channel, pivot, sums[0], sums[1]);
}

template <class T, int kWidth, int kSide>
__global__ void __launch_bounds__(kThreads)
    norm_forward(const __grid_constant__ NormForward call, int lanes, Windows windows) {
  const MapShape& in = call.norm.in;
  const Walk<kWidth> walk(lanes);
  if (walk.channel >= in.channels) return;
  const Constants<kWidth> constants(call.norm, walk.channel);
  for (int window = walk.first_row; window < windows.count; window += walk.row_step) {
    const auto [line, x] = windows.across.split(window);
    const auto [image, y] = windows.down.split(line);
    const T* corner = call.x.as<T>() + in.offset(image, y * kSide, x * kSide) + walk.channel;
    Floats<kWidth> best = load<kWidth>(corner);
#pragma unroll
    for (int tap = 1; tap < kSide * kSide; ++tap) {
      const Floats<kWidth> other = load<kWidth>(corner + in.offset(0, tap / kSide, tap % kSide));
#pragma unroll
      for (int i = 0; i < kWidth; ++i) best[i] = pool_winner(best[i], other[i], constants.scale[i]);
    }
    const int offset = window * in.channels + walk.channel;
    if (call.winners) store(call.winners.as<T>() + offset, best);
#pragma unroll
    for (int i = 0; i < kWidth; ++i) best[i] = constants.apply(best[i], i);
    if (kSide == 1 && call.residual) {
      const Floats<kWidth> residual = load<kWidth>(call.residual.as<T>() + offset);
#pragma unroll
      for (int i = 0; i < kWidth; ++i) best[i] += residual[i];
    }
#pragma unroll
    for (int i = 0; i < kWidth; ++i) best[i] = leaky_relu(best[i], call.norm.slope);
    store(call.y.as<T>() + offset, best);
  }
  if (call.running_mean && walk.first_row < kWidth) call.update_running_moments(walk.channel + walk.first_row);
}

template <class T, int kWidth>
__global__ void __launch_bounds__(kThreads, 2)
    norm_gradient_sums(const __grid_constant__ NormBackward call, int lanes) {
  const MapShape out = call.norm.out();
  const Walk<kWidth> walk(lanes);
  ChannelSums<kWidth> sums;
  if (walk.channel < out.channels) {
    const Constants<kWidth> constants(call.norm, walk.channel);
#pragma unroll 2
    for (int row = walk.first_row; row < out.pixels(); row += walk.row_step) {
      const Floats<kWidth> x = load<kWidth>(call.winners.as<T>() + row * out.channels + walk.channel);
      const Floats<kWidth> dy = load<kWidth>(call.dy.as<T>() + row * out.channels + walk.channel);
#pragma unroll
      for (int i = 0; i < kWidth; ++i) {
        const float gradient = leaky_relu_gradient(dy[i], constants.apply(x[i], i), call.norm.slope);
        sums.first[i] += gradient;
        sums.second[i] += gradient * (x[i] - constants.mean[i]);
      }
    }
  }
  sums.store_partials(lanes, out.channels, shared_memory<float>(), call.workspace.as() + 2 * out.channels);
}

// The workspace holds the two terms of dx, then the partial sums.
__global__ void __launch_bounds__(kThreads)
    norm_gradient_finish(const __grid_constant__ NormBackward call, int blocks) {
  const int channels = call.norm.in.channels;
  const int channel = global_index() / kWarp;
  if (channel >= channels) return;
  const Floats<2> sums = add_partials(call.workspace.as() + 2 * channels, channel, channels, blocks);
  if (lane_index() == 0) call.finish(channel, sums[0], sums[1], call.workspace.as());
}

// `windows` includes the partial windows of an odd edge, whose pixels only feel the batch's moments.
template <class T, int kWidth, int kSide>
__global__ void __launch_bounds__(kThreads)
    norm_backward(const __grid_constant__ NormBackward call, int lanes, Windows windows) {
  const MapShape& in = call.norm.in;
  const MapShape out = call.norm.out();
  const Walk<kWidth> walk(lanes);
  if (walk.channel >= in.channels) return;
  const Constants<kWidth> constants(call.norm, walk.channel);
  const Floats<kWidth> constant_term = load<kWidth>(call.workspace.as() + walk.channel);
  const Floats<kWidth> linear_term = load<kWidth>(call.workspace.as() + in.channels + walk.channel);
  for (int window = walk.first_row; window < windows.count; window += walk.row_step) {
    const auto [line, x] = windows.across.split(window);
    const auto [image, y] = windows.down.split(line);
    const int corner = in.offset(image, y * kSide, x * kSide) + walk.channel;
    // All loads come before the first store, so that they are in flight together.
    std::array<Pack<T, kWidth>, kSide * kSide> inputs;
#pragma unroll
    for (int tap = 0; tap < kSide * kSide; ++tap) {
      const bool inside = in.contains(y * kSide + tap / kSide, x * kSide + tap % kSide);
      const int offset = corner + (inside ? in.offset(0, tap / kSide, tap % kSide) : 0);
      inputs[tap] = *reinterpret_cast<const Pack<T, kWidth>*>(call.x.as<T>() + offset);
    }
    Floats<kWidth> winner{};
    Floats<kWidth> unclaimed{};
    if (out.contains(y, x)) {
      winner = load<kWidth>(call.winners.as<T>() + out.offset(image, y, x) + walk.channel);
      unclaimed = load<kWidth>(call.dy.as<T>() + out.offset(image, y, x) + walk.channel);
    }
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      unclaimed[i] =
          constants.scale[i] * leaky_relu_gradient(unclaimed[i], constants.apply(winner[i], i), call.norm.slope);
    }
#pragma unroll
    for (int tap = 0; tap < kSide * kSide; ++tap) {
      if (!in.contains(y * kSide + tap / kSide, x * kSide + tap % kSide)) continue;
      Floats<kWidth> dx;
#pragma unroll
      for (int i = 0; i < kWidth; ++i) {
        const auto value = float(inputs[tap].values[i]);
        dx[i] = constant_term[i] + linear_term[i] * (value - constants.mean[i]) + claim(unclaimed[i], value, winner[i]);
      }
      store(call.dx.as<T>() + corner + in.offset(0, tap / kSide, tap % kSide), dx, call.dx.accumulate);
    }
  }
}

ChannelGrid moments_grid(const ChannelMoments& call) {
  return {call.x.dtype, call.x.count / call.mean.count, call.mean.count, 2};
}
ChannelGrid sums_grid(const NormBackward& call) {
  return {call.x.dtype, call.norm.out().pixels(), call.norm.in.channels, 2};
}
int warp_per_channel(int channels) { return ceil_div(channels, kWarps); }

}  // namespace

void finish_moments(const ChannelMoments& call, int blocks, bool pivoted) {
  launch(moments_finish, warp_per_channel(call.mean.count), kThreads, 0, call, blocks, pivoted);
}

template <>
std::int64_t workspace_floats(const ChannelMoments& call) {
  return 2 * call.mean.count * moments_grid(call).parts();
}

template <>
void run(const ChannelMoments& call) {
  const ChannelGrid grid = moments_grid(call);
  with_pack(call.x.dtype, call.mean.count, [&]<class T, int kWidth>() {
    launch(moment_sums<T, kWidth>, grid.blocks, kThreads, ChannelSums<kWidth>::kSharedFloats * sizeof(float), call,
           grid.lanes);
  });
  finish_moments(call, grid.parts(), true);
}

template <>
void run(const NormForward& call) {
  const MapShape out = call.norm.out();
  const ChannelGrid grid(call.x.dtype, out.pixels(), out.channels, 8);
  with_pack(call.x.dtype, out.channels, [&]<class T, int kWidth>() {
    launch(call.norm.pool ? norm_forward<T, kWidth, 2> : norm_forward<T, kWidth, 1>, grid.blocks, kThreads, 0, call,
           grid.lanes, Windows(out.images, out.height, out.width));
  });
}

template <>
std::int64_t workspace_floats(const NormBackward& call) {
  return 2 * call.norm.in.channels * (1 + sums_grid(call).parts());
}

template <>
void run(const NormBackward& call) {
  const MapShape& in = call.norm.in;
  const int side = call.norm.pool ? 2 : 1;
  const Windows windows(in.images, ceil_div(in.height, side), ceil_div(in.width, side));
  const ChannelGrid sums = sums_grid(call);
  const ChannelGrid grid(call.x.dtype, windows.count, in.channels, 4);
  with_pack(call.x.dtype, in.channels, [&]<class T, int kWidth>() {
    launch(norm_gradient_sums<T, kWidth>, sums.blocks, kThreads, ChannelSums<kWidth>::kSharedFloats * sizeof(float),
           call, sums.lanes);
    launch(norm_gradient_finish, warp_per_channel(in.channels), kThreads, 0, call, sums.parts());
    if (!call.dx) return;
    launch(call.norm.pool ? norm_backward<T, kWidth, 2> : norm_backward<T, kWidth, 1>, grid.blocks, kThreads, 0, call,
           grid.lanes, windows);
  });
}

}  // namespace infoflow::kernels::cuda
