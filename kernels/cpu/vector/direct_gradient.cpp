// The weights' gradient of any convolution. A pass of pixels goes straight into panels whose depth they are: their
// gradients, and their inputs at each tap.
#include "kernels/cpu/vector/own_convolutions.h"
#include "kernels/cpu/vector/panels.h"
#include "kernels/cpu/vector/split.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA::direct {
namespace {

constexpr int kBlockSteps = 8;
constexpr std::ptrdiff_t kPairSums = kPanel * kPanel;

template <class T>
class WeightGradient {
 public:
  explicit WeightGradient(const ConvBackwardWeight& call)
      : call_(call),
        in_(call.shape.in),
        out_(call.shape.out()),
        tap_panels_(ceil_div(in_.channels, kPanel)),
        x_panels_(call.shape.window.taps() * tap_panels_),
        steps_(words_for<T>(out_.pixels())),
        // Sums too large for the cache are gone through less often.
        split_(ceil_div(steps_, kBlockSteps), ceil_div(out_.channels, kPanel),
               out_.channels * call.shape.patch() > 100'000 ? 16 : 8),
        panel_words_(split_.pass_blocks * kBlockSteps * kPanel + 16) {}

  std::int64_t workspace_floats() const {
    return split_.row_parts * sums_floats() + split_.parts() * floats_for<Buffers>(*this);
  }

  void run() const {
    split_.for_each_pass([&](const Split::Pass& pass) {
      const auto buffers = carve<Buffers>(sums_of(split_.row_parts), pass.part, *this);
      const int first = pass.blocks.begin * kBlockSteps;
      const int steps = std::min(steps_, pass.blocks.end * kBlockSteps) - first;
      pack(first, steps, pass.panels, buffers);
      multiply(first + steps, steps, pass, buffers);
    });
    parallel_for(split_.panels, 1, [&](int panel) { add_parts(panel); });
  }

 private:
  struct Buffers {
    Word *x, *dy;
    T* zeros;

    Buffers(Carver& carver, const WeightGradient& gradient)
        : x(carver.take<Word>(gradient.x_panels_ * gradient.panel_words_)),
          dy(carver.take<Word>(gradient.split_.panels * gradient.panel_words_)),
          zeros(carver.take<T>(std::max(gradient.in_.channels, gradient.out_.channels))) {}
  };

  // [panel of x][panel of dy][filter][channel]
  std::int64_t sums_floats() const { return kPairSums * x_panels_ * split_.panels; }
  float* sums_of(int row_part) const { return call_.workspace.as() + row_part * sums_floats(); }

  // One step of the panels in `range`, from one pixel in fp32 and two in bf16.
  INFOFLOW_INLINE void pack_step(const T* low, const T* high, int channels, IndexRange range, Word* panels) const {
    const std::ptrdiff_t pitch = panel_words_;
    const int whole = std::min(range.end, channels / kPanel);
    const auto pack_panel = [&](int panel, int count) INFOFLOW_INLINE_LAMBDA {
      for (int at = 0; at < kPanel; at += kLanes) {
        const int channel = panel * kPanel + std::min(at, count);
        store_lanes(panels + panel * pitch + at, load_words(low + channel, high + channel, std::max(0, count - at)),
                    kLanes);
      }
    };
    for (int panel = range.begin; panel < whole; ++panel) pack_panel(panel, kPanel);
    if (whole < range.end) pack_panel(whole, channels % kPanel);
  }

  void pack(int first_step, int steps, IndexRange dy_panels, const Buffers& buffers) const {
    memset(static_cast<void*>(buffers.zeros), 0, std::max(in_.channels, out_.channels) * sizeof(T));
    const Window window = call_.shape.window;
    const auto pixel = [&](const In& map, const MapShape& shape, int image, int y, int x) -> const T* {
      return image < shape.images && shape.contains(y, x) ? map.as<T>() + shape.offset(image, y, x) : buffers.zeros;
    };
    const auto dy = [&](const Tile<1>& at) { return pixel(call_.dy, out_, at.image, at.y, at.x); };
    auto high = Tile<1>::at(out_, first_step * kPerWord<T>);
    for (int step = 0; step < steps; ++step, high.advance(out_)) {
      const Tile<1> low = high;
      if constexpr (kPerWord<T> == 2) high.advance(out_);
      pack_step(dy(low), dy(high), out_.channels, dy_panels, buffers.dy + step * kPanel);
      Word* to = buffers.x + step * kPanel;
      for (int down = -window.padding; down < window.height - window.padding; ++down) {
        for (int across = -window.padding; across < window.width - window.padding; ++across) {
          const auto x = [&](const Tile<1>& at) {
            return pixel(call_.x, in_, at.image, at.y * window.stride + down, at.x * window.stride + across);
          };
          pack_step(x(low), x(high), in_.channels, {.begin = 0, .end = tap_panels_}, to);
          to += tap_panels_ * panel_words_;
        }
      }
    }
  }

  // Meanwhile the next pass is fetched: its dy by half of the products, and its x by the others.
  void multiply(int next_step, int steps, const Split::Pass& pass, const Buffers& buffers) const {
    const auto next = Tile<1>::at(out_, std::min(next_step * kPerWord<T>, out_.pixels() - 1));
    const int stride = call_.shape.window.stride;
    const int calls = ceil_div(x_panels_ * (pass.panels.end - pass.panels.begin), 2);
    const int fetches = calls * steps * ceil_div(kPanel, kBlockRows);
    std::array fetchers{Fetcher(call_.dy.as<T>() + out_.offset(next.image, next.y, next.x),
                                sizeof(Word) * steps * out_.channels, fetches),
                        Fetcher(call_.x.as<T>() + in_.offset(next.image, std::min(next.y * stride, in_.height - 1), 0),
                                sizeof(Word) * (steps * stride * stride + in_.width) * in_.channels, fetches)};
    for (int x_panel = 0, turn = 0; x_panel < x_panels_; ++x_panel) {
      for (int panel = pass.panels.begin; panel < pass.panels.end; ++panel, ++turn) {
        Fetcher fetcher = fetchers[turn % 2];  // in registers
        multiply_panels<T>(buffers.dy + panel * panel_words_, buffers.x + x_panel * panel_words_, steps,
                           std::min(kPanel, out_.channels - panel * kPanel),
                           {.data = sums_of(pass.row_part) + (x_panel * split_.panels + panel) * kPairSums,
                            .stride = kPanel,
                            .accumulate = !pass.is_first},
                           fetcher);
        fetchers[turn % 2] = fetcher;
      }
    }
  }

  void add_parts(int panel) const {
    const int patch = call_.shape.patch();
    for (int x_panel = 0; x_panel < x_panels_; ++x_panel) {
      const int channel = x_panel % tap_panels_ * kPanel;
      for (int part = 0; part < split_.row_parts; ++part) {
        const float* sums = sums_of(part) + (x_panel * split_.panels + panel) * kPairSums;
        for (int filter = panel * kPanel; filter < std::min(out_.channels, (panel + 1) * kPanel); ++filter) {
          copy_row(call_.dweight.as() + filter * patch + x_panel / tap_panels_ * in_.channels + channel,
                   sums + filter % kPanel * kPanel, std::min(kPanel, in_.channels - channel),
                   part > 0 || call_.dweight.accumulate);
        }
      }
    }
  }

  ConvBackwardWeight call_;
  MapShape in_, out_;
  int tap_panels_, x_panels_;
  int steps_;  // of the depth: a pixel in fp32, and two in bf16
  Split split_;
  std::ptrdiff_t panel_words_;  // an extra cache line keeps the panels out of one set
};

}  // namespace

std::int64_t workspace_floats(const ConvBackwardWeight& call) {
  return call.x.dtype == DType::bf16 ? WeightGradient<bf16>(call).workspace_floats()
                                     : WeightGradient<float>(call).workspace_floats();
}

void run(const ConvBackwardWeight& call) {
  with_float_type(call.x.dtype, [&]<class T>() { WeightGradient<T>(call).run(); });
}

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA::direct
