#include "ifm/data/dataset.h"

#include "engine/ops.h"

namespace infoflow {

Stream Dataset::training_stream(int batch, int seed, const kernels::Ranks& ranks) const {
  require<UsageError>(batch % ranks.count == 0, "{} ranks cannot share a --batch of {} equally", ranks.count, batch);
  const int share = batch / ranks.count;
  return {.split = {.part = Part::train},
          .training = true,
          .batch = share,
          .order = {.count = size(Part::train),
                    .shuffled = true,
                    .random = random_stream(seed, "batches"),
                    .stride = batch,
                    .offset = ranks.rank * share}};
}

Stream Dataset::fixed_stream(const Split& split, int batch) const {
  return {.split = split,
          .batch = batch,
          .order = {.count = size(split.part),
                    .shuffled = info_.sorted_by_class,
                    .random = random_stream(static_cast<int>(split.part), "fixed images"),
                    .stride = batch}};
}

Batch Dataset::start_batch(const Stream& stream, const StepCounter& counter) const {
  const int side = schema().input.size;
  return {.images = Tensor::empty({stream.batch, side, side, 3}, target_.dtype, target_.device),
          .ids = example_ids(stream.order, counter.tensor(), stream.batch),
          .labels = Tensor::empty({stream.batch}, DType::i32, target_.device),
          .cues = Tensor::empty({stream.batch}, DType::i32, target_.device)};
}

}  // namespace infoflow
