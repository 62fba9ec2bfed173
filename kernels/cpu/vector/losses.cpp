// The bounds, the cross-entropy and the accuracy. Their maths is all in the shared headers.
#include "kernels/cpu/vector/simd.h"
#include "kernels/cross_entropy.h"
#include "kernels/objective.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA {
namespace {

constexpr int kSamplesPerPiece = 256;
constexpr int kLogitsPerThread = 2048;

struct OneLane {
  static int index() { return 0; }
  static int count() { return 1; }
  static float sum(float value) { return value; }
  static float max(float value) { return value; }
};

int rows_per_thread(const LabelledLogits& batch) { return kLogitsPerThread / batch.classes(); }

}  // namespace

template <>
std::int64_t workspace_floats(const BoundForward& call) {
  return ceil_div(call.samples(), kSamplesPerPiece) * static_cast<int>(sizeof(BoundSums) / sizeof(float));
}

template <>
void run(const BoundForward& call) {
  const int pieces = ceil_div(call.samples(), kSamplesPerPiece);
  parallel_for(pieces, 1, [&](int piece) {
    BoundSums sums;
    for (int sample = piece * kSamplesPerPiece; sample < std::min(call.samples(), (piece + 1) * kSamplesPerPiece);
         ++sample) {
      sums.add(call.terms(sample));
    }
    call.workspace.as<BoundSums>()[piece] = sums;
  });
  BoundSums total;
  for (int piece = 0; piece < pieces; ++piece) total.add(call.workspace.as<BoundSums>()[piece]);
  call.finish(total);
}

template <>
void run(const BoundBackward& call) {
  parallel_for(call.items(), kSamplesPerPiece, [&](int sample) { call.compute(sample); });
}

template <>
void run(const CrossEntropyForward& call) {
  const int rows = call.batch.rows();
  parallel_for(rows, rows_per_thread(call.batch),
               [&](int row) { call.losses.as()[row] = call.row_loss(row, OneLane{}); });
  if (!call.mean) return;
  double total = 0.0;
  for (int row = 0; row < rows; ++row) total += call.losses.as()[row];
  *call.mean.as() = static_cast<float>(total / rows);
}

template <>
void run(const CrossEntropyBackward& call) {
  parallel_for(call.batch.rows(), rows_per_thread(call.batch), [&](int row) { call.compute_row(row, OneLane{}); });
}

template <>
void run(const Accuracy& call) {
  int right = 0;
  for (int row = 0; row < call.batch.rows(); ++row) right += call.is_right(row, OneLane{}) ? 1 : 0;
  call.finish(right);
}

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA
