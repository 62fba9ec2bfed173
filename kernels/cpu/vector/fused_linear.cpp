// Each thread takes its rows in slices that stay in L2, and passes the panels of the weights over each slice. A whole
// network's weights fit no cache, so the next panel is fetched bit by bit while this one is multiplied.
// Every sum runs along the whole depth in order, so a row's result does not depend on where the row lies.
#include "kernels/fused_linear.h"

#include "kernels/cpu/vector/functions.h"
#include "kernels/cpu/vector/panels.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA {
namespace {

constexpr int kSliceBytes = (kLanes == 16 ? 448 : 192) << 10;
constexpr int kLineWords = 64 / sizeof(Word);

template <class T>
struct Buffers {
  Word* panels;   // of one layer after another
  T* last_block;  // the last rows, if they are less than a block, and zeros

  Buffers(Carver& carver, const FusedLinear& call)
      : panels(carver.take<Word>(std::int64_t{call.layers} * panel_words<T>(call.inputs(), call.outputs()))),
        last_block(carver.take<T>(kBlockRows * call.inputs())) {}
};

template <class T>
class Product {
 public:
  explicit Product(const FusedLinear& call)
      : call_(call),
        buffers_(carve<Buffers<T>>(call.workspace.as(), 0, call)),
        rows_(call.rows()),
        inputs_(call.inputs()),
        depth_(words_for<T>(inputs_)),
        layer_panels_(ceil_div(call.outputs(), kPanel)) {}

  void run() const {
    if (!call_.has_run || *call_.has_run.as<int>() == 0) pack_weights();
    if (call_.has_run) *call_.has_run.as<int>() = 1;
    copy_last_block();
    const int blocks = ceil_div(rows_, kBlockRows);
    const int slice_blocks = std::max(1, kSliceBytes / (kBlockRows * inputs_ * static_cast<int>(sizeof(T))));
    for_each_part(blocks, count_parts(blocks), [&](int /*part*/, int begin, int end) {
      const Product local = *this;  // so that the compiler knows that no store changes it
      const int step = ceil_div(end - begin, ceil_div(end - begin, slice_blocks));
      for (int first = begin; first < end; first += step) local.multiply_slice(first, std::min(end, first + step));
    });
  }

 private:
  int panels() const { return call_.layers * layer_panels_; }
  Word* panel_at(int panel) const { return buffers_.panels + std::ptrdiff_t{panel} * kPanel * depth_; }

  void pack_weights() const {
    parallel_for(panels(), 1, [&](int panel) {
      const int first = panel % layer_panels_ * kPanel;
      pack_columns(Matrix<T>{.data = call_.weights[panel / layer_panels_].template as<T>() + first * inputs_,
                             .rows = std::min(kPanel, call_.outputs() - first),
                             .columns = inputs_,
                             .stride = inputs_},
                   panel_at(panel));
    });
  }

  void copy_last_block() const {
    const int count = rows_ % kBlockRows * inputs_;
    memset(static_cast<void*>(buffers_.last_block), 0, kBlockRows * inputs_ * sizeof(T));
    memcpy(buffers_.last_block, call_.x.as<T>() + call_.x.count - count, count * sizeof(T));
  }

  INFOFLOW_INLINE void multiply_slice(int first_block, int end_block) const {
    for (int panel = 0; panel < panels(); ++panel) {
      Fetcher next_panel(panel_at((panel + 1) % panels()), sizeof(Word) * kPanel * depth_,
                         (end_block - first_block) * depth_);
      for (int row = first_block * kBlockRows; row < end_block * kBlockRows; row += kBlockRows) {
        const T* a = row + kBlockRows <= rows_ ? call_.x.as<T>() + row * inputs_ : buffers_.last_block;
        fetch_results(row, panel);
        Block block{};
        multiply_block(block, a, inputs_, kPerWord<T>, panel_at(panel), depth_, next_panel);
        Block sums;
        spill(block, sums);
        finish(sums, row, panel);
      }
    }
  }

  INFOFLOW_INLINE int first_column(int panel) const {
    return panel / layer_panels_ * call_.outputs() + panel % layer_panels_ * kPanel;
  }

  INFOFLOW_INLINE void fetch_results(int first_row, int panel) const {
    for (int row = first_row; row < first_row + kBlockRows; ++row) {
      const std::ptrdiff_t index = std::ptrdiff_t{row} * call_.columns() + first_column(panel);
      if (!call_.residual) {
        prefetch(call_.y.as<T>(), index);
        continue;
      }
      for (int at = 0; at < kPanel; at += kLineWords) {
        prefetch(call_.residual.as(), index + at);
        prefetch(call_.y.as(), index + at);
      }
    }
  }

  INFOFLOW_INLINE void finish(const Block& sums, int first_row, int panel) const {
    const int first_output = panel % layer_panels_ * kPanel;
    const float* biases = call_.biases[panel / layer_panels_].as() + first_output;
    const int rows = std::min(kBlockRows, rows_ - first_row);
    for_each_vector(std::min(kPanel, call_.outputs() - first_output), [&](int at, int lanes) INFOFLOW_INLINE_LAMBDA {
      const int column = first_column(panel) + at;
      const Vec bias = load(biases + at, lanes);
      const Vec scale = call_.scale ? load(call_.scale.as() + column, lanes) : Vec{};
      for (int row = 0; row < rows; ++row) {
        const int index = (first_row + row) * call_.columns() + column;
        Vec value = sums[row][at / kLanes] + bias;
        if (call_.gelu) value = gelu<T>(value);
        if (call_.residual) {
          store(call_.y.as() + index, load(call_.residual.as() + index, lanes) + scale * value, lanes);
        } else {
          store(call_.y.as<T>() + index, value, lanes);
        }
      }
    });
  }

  FusedLinear call_;
  Buffers<T> buffers_;
  int rows_, inputs_, depth_, layer_panels_;
};

}  // namespace

template <>
std::int64_t workspace_floats(const FusedLinear& call) {
  return call.x.dtype == DType::bf16 ? floats_for<Buffers<bf16>>(call) : floats_for<Buffers<float>>(call);
}

template <>
void run(const FusedLinear& call) {
  with_float_type(call.x.dtype, [&]<class T>() { Product<T>(call).run(); });
}

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA
