#include "kernels/reduce.h"

#include "kernels/cpu/vector/simd.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA {
namespace {

// Short sums are added to the total, which keeps the rounding error of a long one small.
constexpr int kRowsPerPiece = 64;

template <class T>
float sum_contiguous(const T* x, int count, bool squares) {
  double total = 0.0;
  for (int first = 0; first < count; first += kRowsPerPiece * kLanes) {
    Vec piece{};
    for_each_vector(std::min(kRowsPerPiece * kLanes, count - first), [&](int at, int lanes) INFOFLOW_INLINE_LAMBDA {
      const Vec value = load(x + first + at, lanes);
      piece += squares ? value * value : value;
    });
    total += sum_lanes(piece);
  }
  return static_cast<float>(total);
}

template <class T>
void sum_rows(const T* x, int rows, int inner, bool squares, float* totals) {
  if (inner == 1) {
    *totals = sum_contiguous(x, rows, squares);
    return;
  }
  for (int first = 0; first < rows; first += kRowsPerPiece) {
    for_each_vector(inner, [&](int column, int lanes) INFOFLOW_INLINE_LAMBDA {
      Vec piece{};
      for (int row = first; row < std::min(rows, first + kRowsPerPiece); ++row) {
        const Vec value = load(x + row * inner + column, lanes);
        piece += squares ? value * value : value;
      }
      put(totals + column, piece, lanes, first > 0);
    });
  }
}

// Threads share the outer axis if there is one, and else the summed one.
int parts_for(const Sum& call) {
  return call.outer > 1 ? count_parts(call.outer, kElementsPerThread / (call.length * call.inner))
                        : count_parts(call.length, kElementsPerThread / call.inner);
}
int pitch_for(const Sum& call) { return round_up(call.inner, 16); }

}  // namespace

template <>
std::int64_t workspace_floats(const Sum& call) {
  return parts_for(call) * pitch_for(call);
}

template <>
void run(const Sum& call) {
  const int parts = parts_for(call);
  const auto totals_of = [&](int part) { return call.workspace.as() + part * pitch_for(call); };
  const auto add = [&](int first_row, int rows, int part) {
    with_float_type(call.x.dtype, [&]<class T>() {
      sum_rows(call.x.as<T>() + first_row * call.inner, rows, call.inner, call.squares, totals_of(part));
    });
  };
  const auto finish = [&](int outer, int part) {
    with_float_type(call.out.dtype, [&]<class T>() {
      for_each_vector(call.inner, [&](int at, int lanes) {
        put(call.out.as<T>() + outer * call.inner + at, call.scale * load(totals_of(part) + at, lanes), lanes,
            call.out.accumulate);
      });
    });
  };
  if (call.outer > 1) {
    return for_each_part(call.outer, parts, [&](int part, int begin, int end) {
      for (int outer = begin; outer < end; ++outer) {
        add(outer * call.length, call.length, part);
        finish(outer, part);
      }
    });
  }
  for_each_part(call.length, parts, [&](int part, int begin, int end) { add(begin, end - begin, part); });
  for (int part = 1; part < parts; ++part) copy_row(totals_of(0), totals_of(part), call.inner, true);
  finish(0, 0);
}

template <>
void run(const Argmax& call) {
  run_each_item(call, 1024);
}

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA
