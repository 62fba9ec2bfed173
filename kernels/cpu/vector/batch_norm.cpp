// A thread takes a few kilobytes of a map at a time, and walks over them once for each vector of channels, with that
// vector's constants in registers.
#include "kernels/batch_norm.h"

#include "kernels/cpu/vector/norm_constants.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA {
namespace {

constexpr int kElementsPerPiece = 4096;
constexpr int kSide = 2;  // of a pooling window

// The hardware's prefetcher does not follow a walk down one vector of channels.
template <class T>
INFOFLOW_INLINE Vec load_ahead(const T* from, int lanes) {
  prefetch(from, 2 * kElementsPerPiece);
  return load(from, lanes);
}

int parts_for(int rows, int row_elements) { return count_parts(rows, kElementsPerThread / row_elements); }

// Calls visit(part, first_row, last_row, channel, lanes).
template <class Visit>
void for_each_piece(int rows, int row_elements, int channels, const Visit& visit) {
  const int piece = std::max(row_elements > channels ? 1 : 4, kElementsPerPiece / row_elements);
  for_each_part(rows, parts_for(rows, row_elements), [&](int part, int begin, int end) {
    for (int first = begin; first < end; first += piece) {
      for_each_vector(channels, [&](int channel, int lanes) INFOFLOW_INLINE_LAMBDA {
        visit(part, first, std::min(end, first + piece), channel, lanes);
      });
    }
  });
}

// Two sums for each channel and part, in the workspace.
class ChannelSums {
 public:
  ChannelSums(float* memory, int rows, int channels)
      : memory_(memory), pitch_(round_up(channels, 16)), parts_(parts_for(rows, channels)) {}

  int floats() const { return 2 * parts_ * pitch_; }
  void clear() const { memset(memory_, 0, floats() * sizeof(float)); }
  INFOFLOW_INLINE void add(int part, int channel, Vec first, Vec second) const {
    put(memory_ + 2 * part * pitch_ + channel, first, kLanes, true);
    put(memory_ + (2 * part + 1) * pitch_ + channel, second, kLanes, true);
  }
  double total(int which, int channel) const {
    double sum = 0.0;
    for (int part = 0; part < parts_; ++part) sum += memory_[(2 * part + which) * pitch_ + channel];
    return sum;
  }

 private:
  float* memory_;
  int pitch_, parts_;
};

template <class T>
void moments(const ChannelMoments& call) {
  const int channels = call.mean.count;
  const int rows = call.x.count / channels;
  const T* x = call.x.as<T>();
  const ChannelSums sums(call.workspace.as(), rows, channels);
  sums.clear();
  for_each_piece(
      rows, channels, channels, [=](int part, int first, int last, int channel, int lanes) INFOFLOW_INLINE_LAMBDA {
        const Vec pivot = load(x + channel, lanes);
        std::array<Vec, 4> totals{};  // two chains for each sum, to hide the adder's latency
        for (int row = first; row < last; row += 2) {
          const Vec even = load_ahead(x + row * channels + channel, lanes) - pivot;
          const Vec odd = row + 1 < last ? load_ahead(x + (row + 1) * channels + channel, lanes) - pivot : Vec{};
          totals = {totals[0] + even, totals[1] + odd, totals[2] + even * even, totals[3] + odd * odd};
        }
        sums.add(part, channel, totals[0] + totals[1], totals[2] + totals[3]);
      });
  for (int channel = 0; channel < channels; ++channel) {
    call.finish(channel, float(x[channel]), sums.total(0, channel), sums.total(1, channel));
  }
}

template <class T>
void forward(const NormForward& call) {
  const int channels = call.norm.in.channels;
  for_each_piece(call.norm.in.pixels(), channels, channels,
                 [&](int /*part*/, int first, int last, int channel, int lanes) INFOFLOW_INLINE_LAMBDA {
                   const NormConstants constants(call.norm, channel, lanes);
                   const T* x = call.x.as<T>();
                   const T* residual = call.residual ? call.residual.as<T>() : nullptr;
                   T* y = call.y.as<T>();
                   for (std::ptrdiff_t at = first * channels + channel, end = last * channels; at < end;
                        at += channels) {
                     Vec value = constants.apply(load_ahead(x + at, lanes));
                     if (residual != nullptr) value += load_ahead(residual + at, lanes);
                     prefetch(y + at, 2 * kElementsPerPiece);
                     store(y + at, leaky_relu(value, constants.slope), lanes);
                   }
                 });
}

template <class T>
void pooled_forward(const NormForward& call) {
  const MapShape in = call.norm.in;
  const MapShape out = call.norm.out();
  for_each_piece(out.images * out.height, kSide * in.width * in.channels, in.channels,
                 [&](int /*part*/, int first, int last, int channel, int lanes) INFOFLOW_INLINE_LAMBDA {
                   const NormConstants constants(call.norm, channel, lanes);
                   const std::ptrdiff_t right = in.channels;
                   const std::ptrdiff_t down = in.width * right;
                   T* y = call.y.as<T>();
                   T* winners = call.winners ? call.winners.as<T>() : nullptr;
                   for (int line = first, width = out.width; line < last; ++line) {
                     const T* x = call.x.as<T>() + in.offset(line / out.height, line % out.height * kSide, 0) + channel;
                     std::ptrdiff_t at = line * width * right + channel;
                     for (int column = 0; column < width; ++column, x += kSide * right, at += right) {
                       Vec best = load_ahead(x, lanes);
#pragma GCC unroll 3
                       for (int tap = 1; tap < kSide * kSide; ++tap) {
                         best = pool_winner(best, load(x + tap / kSide * down + tap % kSide * right, lanes),
                                            constants.scale);
                       }
                       if (winners != nullptr) store(winners + at, best, lanes);
                       prefetch(y + at, 2 * kElementsPerPiece);
                       store(y + at, leaky_relu(constants.apply(best), constants.slope), lanes);
                     }
                   }
                 });
}

// The workspace holds the two terms of dx, then the sums.
int terms_floats(const NormBackward& call) { return round_up(2 * call.norm.in.channels, 16); }

template <class T>
void gradient_sums(const NormBackward& call) {
  const int channels = call.norm.in.channels;
  const int rows = call.norm.out().pixels();
  const ChannelSums sums(call.workspace.as() + terms_floats(call), rows, channels);
  sums.clear();
  for_each_piece(
      rows, channels, channels, [&](int part, int first, int last, int channel, int lanes) INFOFLOW_INLINE_LAMBDA {
        const NormConstants constants(call.norm, channel, lanes);
        Vec total{};
        Vec centred{};
        for (int row = first; row < last; ++row) {
          const Vec x = load_ahead(call.winners.as<T>() + row * channels + channel, lanes);
          const Vec gradient = constants.gradient(load_ahead(call.dy.as<T>() + row * channels + channel, lanes), x);
          total += gradient;
          centred += gradient * (x - constants.mean);
        }
        sums.add(part, channel, total, centred);
      });
  for (int channel = 0; channel < channels; ++channel) {
    call.finish(channel, static_cast<float>(sums.total(0, channel)), static_cast<float>(sums.total(1, channel)),
                call.workspace.as());
  }
}

template <class T>
void backward(const NormBackward& call) {
  const int channels = call.norm.in.channels;
  for_each_piece(call.norm.in.pixels(), channels, channels,
                 [&](int /*part*/, int first, int last, int channel, int lanes) INFOFLOW_INLINE_LAMBDA {
                   const NormConstants constants(call.norm, channel, lanes);
                   const Vec constant_term = load(call.workspace.as() + channel, lanes);
                   const Vec linear_term = load(call.workspace.as() + channels + channel, lanes);
                   const T* x = call.x.as<T>();
                   const T* dy = call.dy.as<T>();
                   T* dx = call.dx.as<T>();
                   const bool add = call.dx.accumulate;
                   for (std::ptrdiff_t at = first * channels + channel, end = last * channels; at < end;
                        at += channels) {
                     const Vec value = load_ahead(x + at, lanes);
                     const Vec own = constants.scale * constants.gradient(load_ahead(dy + at, lanes), value);
                     put(dx + at, constant_term + linear_term * (value - constants.mean) + own, lanes, add);
                   }
                 });
}

template <class T>
void pooled_backward(const NormBackward& call) {
  const MapShape in = call.norm.in;
  const MapShape out = call.norm.out();
  const int lines = ceil_div(in.height, kSide);
  for_each_piece(in.images * lines, kSide * in.width * in.channels, in.channels,
                 [&](int /*part*/, int first, int last, int channel, int lanes) INFOFLOW_INLINE_LAMBDA {
                   const NormConstants constants(call.norm, channel, lanes);
                   const Vec constant_term = load(call.workspace.as() + channel, lanes);
                   const Vec linear_term = load(call.workspace.as() + in.channels + channel, lanes);
                   const std::ptrdiff_t right = in.channels;
                   const std::ptrdiff_t down = in.width * right;
                   const T* winners = call.winners.as<T>();
                   const T* dy = call.dy.as<T>();
                   const auto finish = [&, x = call.x.as<T>(), dx = call.dx.as<T>(), add = call.dx.accumulate](
                                           std::ptrdiff_t at, Vec& unclaimed, Vec winner) INFOFLOW_INLINE_LAMBDA {
                     const Vec value = load_ahead(x + at, lanes);
                     put(dx + at,
                         constant_term + linear_term * (value - constants.mean) + claim(unclaimed, value, winner),
                         lanes, add);
                   };
                   for (int line = first; line < last; ++line) {
                     const int y = line % lines;
                     const std::ptrdiff_t start = in.offset(line / lines, y * kSide, 0) + channel;
                     const int windows = y < out.height ? out.width : 0;
                     std::ptrdiff_t pooled = out.offset(line / lines, y, 0) + channel;
                     for (int column = 0; column < windows; ++column, pooled += right) {
                       const Vec winner = load(winners + pooled, lanes);
                       Vec unclaimed = constants.scale * constants.gradient(load_ahead(dy + pooled, lanes), winner);
#pragma GCC unroll 4
                       for (int tap = 0; tap < kSide * kSide; ++tap) {
                         finish(start + tap / kSide * down + (column * kSide + tap % kSide) * right, unclaimed, winner);
                       }
                     }
                     // The pixels of an odd edge only feel the batch's moments.
                     for (int column = windows * kSide; column < in.width; ++column) {
                       Vec nothing{};
                       for (int row = 0; row < kSide && y * kSide + row < in.height; ++row) {
                         finish(start + row * down + column * right, nothing, Vec{});
                       }
                     }
                   }
                 });
}

}  // namespace

template <>
std::int64_t workspace_floats(const ChannelMoments& call) {
  return ChannelSums(nullptr, call.x.count / call.mean.count, call.mean.count).floats();
}

template <>
void run(const ChannelMoments& call) {
  with_float_type(call.x.dtype, [&]<class T>() { moments<T>(call); });
}

template <>
void run(const NormForward& call) {
  with_float_type(call.x.dtype, [&]<class T>() { call.norm.pool ? pooled_forward<T>(call) : forward<T>(call); });
  for (int channel = 0; channel < call.running_mean.count; ++channel) call.update_running_moments(channel);
}

template <>
std::int64_t workspace_floats(const NormBackward& call) {
  return terms_floats(call) + ChannelSums(nullptr, call.norm.out().pixels(), call.norm.in.channels).floats();
}

template <>
void run(const NormBackward& call) {
  with_float_type(call.x.dtype, [&]<class T>() {
    gradient_sums<T>(call);
    if (call.dx) call.norm.pool ? pooled_backward<T>(call) : backward<T>(call);
  });
}

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA
