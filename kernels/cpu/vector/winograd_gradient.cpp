// The weights' gradient. Both maps are transformed straight into panels, whose depth is the tiles.
// In a narrow layer each thread sums its own tiles, a cached pass at a time. A wide layer's sums would be larger than
// all of its tiles, so the threads share those, and each finishes one pair of panels at a time.
#include "kernels/cpu/vector/own_convolutions.h"
#include "kernels/cpu/vector/winograd_tiles.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA::winograd {
namespace {

template <class T, int kSide>
class WeightGradient {
 public:
  explicit WeightGradient(const ConvBackwardWeight& call)
      : call_(call),
        channels_(call.shape.in.channels),
        filters_(call.shape.filters),
        x_panels_(ceil_div(channels_, kPanel)),
        dy_panels_(ceil_div(filters_, kPanel)),
        steps_(words_for<T>(Tile<kSide>::count(call.shape.in))),
        is_wide_(std::int64_t{steps_} * (channels_ + filters_) <= std::int64_t{thread_count()} * channels_ * filters_),
        pass_steps_(is_wide_ ? steps_ : std::min(steps_, kPassSteps)),
        parts_(is_wide_ ? count_parts(pairs()) : count_parts(steps_, kPassSteps)) {}

  std::int64_t workspace_floats() const { return sums_floats() * parts_ + panels_words() * (is_wide_ ? 1 : parts_); }

  void run() const { is_wide_ ? run_wide() : run_narrow(); }

 private:
  static constexpr int kCount = kPoints<kSide>;
  static constexpr int kPassSteps = 32;
  // Each extra cache line keeps the points out of one set.
  static constexpr std::ptrdiff_t kPointSums = kPanel * kPanel + 16;
  static constexpr std::ptrdiff_t kPairSums = kCount * kPointSums;
  std::ptrdiff_t point_words() const { return round_up(pass_steps_ * kPanel, 16) + 16; }

  int pairs() const { return x_panels_ * dy_panels_; }
  std::int64_t sums_floats() const { return kPairSums * (is_wide_ ? 1 : pairs()); }
  // [panel][point][step][kPanel], with those of x first
  std::int64_t panels_words() const { return (x_panels_ + dy_panels_) * kCount * point_words(); }
  float* sums_of(int part) const { return call_.workspace.as() + part * sums_floats(); }
  Word* panels_of(int part) const {
    return call_.workspace.as<Word>() + parts_ * sums_floats() + part * panels_words();
  }

  void run_narrow() const {
    for_each_part(steps_, parts_, [&](int part, int begin, int end) {
      for (int first = begin; first < end; first += pass_steps_) {
        const int steps = std::min(pass_steps_, end - first);
        spread_both(first, steps, panels_of(part));
        for (int pair = 0; pair < pairs(); ++pair) {
          multiply_pair(panels_of(part), pair, steps, sums_of(part) + pair * kPairSums, first > begin);
        }
      }
    });
    parallel_for(pairs(), 1, [&](int pair) { gather_pair(sums_of(0) + pair * kPairSums, parts_, pair); });
  }

  void run_wide() const {
    for_each_part(steps_, count_parts(steps_), [&](int /*part*/, int begin, int end) {
      spread_both(begin, end - begin, panels_of(0) + begin * kPanel);
    });
    for_each_part(pairs(), parts_, [&](int part, int begin, int end) {
      for (int pair = begin; pair < end; ++pair) {
        multiply_pair(panels_of(0), pair, steps_, sums_of(part), false);
        gather_pair(sums_of(part), 1, pair);
      }
    });
  }

  void spread_both(int first_step, int steps, Word* panels) const {
    spread<1>(call_.shape.in, call_.x.as<T>(), first_step, steps, panels);
    spread<0>(call_.shape.out(), call_.dy.as<T>(), first_step, steps, panels + x_panels_ * kCount * point_words());
  }

  template <int kMargin>
  void spread(const MapShape shape, const T* map, int first_step, int steps, Word* panels) const {
    const std::ptrdiff_t pitch = point_words();
    auto tile = Tile<kSide>::at(shape, first_step * kPerWord<T>);
    for (int step = 0; step < steps; ++step, tile.advance(shape), panels += kPanel) {
      const auto place = [&](int channel) { return panels + channel / kPanel * kCount * pitch + channel % kPanel; };
      const Patch<T, kSide, kMargin> patch(shape, map, tile);
      if constexpr (kPerWord<T> == 1) {
        for_each_vector(shape.channels, [&](int channel, int lanes) INFOFLOW_INLINE_LAMBDA {
          patch.spread(channel, lanes, [pitch, to = place(channel)](int point, Vec value) INFOFLOW_INLINE_LAMBDA {
            store_lanes(to + point * pitch, value, kLanes);
          });
        });
      } else {
        tile.advance(shape);
        const Patch<T, kSide, kMargin> next(shape, map, tile);
        for_each_vector(shape.channels, [&](int channel, int lanes) INFOFLOW_INLINE_LAMBDA {
          std::array<Vec, kCount> lows;
          patch.spread(channel, lanes, [&](int point, Vec value) INFOFLOW_INLINE_LAMBDA { lows[point] = value; });
          next.spread(channel, lanes, [&, to = place(channel)](int point, Vec value) INFOFLOW_INLINE_LAMBDA {
            store_lanes(to + point * pitch, pair_up(lows[point], value), kLanes);
          });
        });
      }
      if (const int unused = round_up(shape.channels, kLanes); unused % kPanel != 0) {
        for (int point = 0; point < kCount; ++point) store_lanes(place(unused) + point * pitch, Words{}, kLanes);
      }
    }
  }

  void multiply_pair(const Word* panels, int pair, int steps, float* sums, bool accumulate) const {
    const Word* x = panels + pair % x_panels_ * kCount * point_words();
    const Word* dy = panels + (x_panels_ + pair / x_panels_) * kCount * point_words();
    for (int point = 0; point < kCount; ++point) {
      multiply_panels<T>(dy + point * point_words(), x + point * point_words(), steps,
                         std::min(kPanel, filters_ - pair / x_panels_ * kPanel),
                         {.data = sums + point * kPointSums, .stride = kPanel, .accumulate = accumulate});
    }
  }

  // From the sums of `parts` consecutive parts.
  void gather_pair(float* sums, int parts, int pair) const {
    const int first_filter = pair / x_panels_ * kPanel;
    const int first_channel = pair % x_panels_ * kPanel;
    const int filters = std::min(kPanel, filters_ - first_filter);
    for (int part = 1; part < parts; ++part) {
      for (int point = 0; point < kCount; ++point) {
        copy_row(sums + point * kPointSums, sums + part * sums_floats() + point * kPointSums, filters * kPanel, true);
      }
    }
    const std::ptrdiff_t channels = channels_;
    const bool accumulate = call_.dweight.accumulate;
    for (int filter = 0; filter < filters; ++filter, sums += kPanel) {
      float* dweight = call_.dweight.as() + (first_filter + filter) * 9 * channels + first_channel;
      for_each_vector(std::min(kPanel, channels_ - first_channel), [&](int at, int lanes) INFOFLOW_INLINE_LAMBDA {
        transform<kSide + 2, 3, Form<kSide>::gather_filter_gradient>(
            [&](int point) INFOFLOW_INLINE_LAMBDA { return load(sums + point * kPointSums + at); },
            [&](int tap, Vec value) INFOFLOW_INLINE_LAMBDA {
              prefetch(dweight, tap * channels + at + kPanel);
              put(dweight + tap * channels + at, value, lanes, accumulate);
            });
      });
    }
  }

  ConvBackwardWeight call_;
  int channels_, filters_, x_panels_, dy_panels_;
  int steps_;  // of the depth: a tile in fp32, and two in bf16
  bool is_wide_;
  int pass_steps_, parts_;
};

}  // namespace

std::int64_t workspace_floats(const ConvBackwardWeight& call) {
  return with_form(call.shape, call.x.dtype,
                   [&]<class T, int kSide>() { return WeightGradient<T, kSide>(call).workspace_floats(); });
}

void run(const ConvBackwardWeight& call) {
  with_form(call.shape, call.x.dtype, [&]<class T, int kSide>() { WeightGradient<T, kSide>(call).run(); });
}

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA::winograd
