#include "ifm/data/dataset.h"

#include "engine/ops.h"
#include "ifm/data/sources.h"

namespace infoflow {

std::unique_ptr<Loader> Dataset::training_loader(int batch, int seed, const kernels::Ranks& ranks) const {
  require<UsageError>(batch % ranks.count == 0, "{} ranks cannot share a --batch of {} equally", ranks.count, batch);
  const int share = batch / ranks.count;
  return make_loader({{Part::train},
                      true,
                      share,
                      {size(Part::train), true, random_stream(seed, "batches"), batch, ranks.rank * share}});
}

std::unique_ptr<Loader> Dataset::fixed_loader(const Split& split, int batch) const {
  // Files come sorted by name, and so often by class.
  const bool shuffled = !schema_.composed;
  const RandomStream random = random_stream(static_cast<int>(split.part), "fixed images");
  return make_loader({split, false, batch, {size(split.part), shuffled, random, batch}});
}

void Dataset::require_unchanged(const std::string& fingerprint, const Path& folder) const {
  if (fingerprint == fingerprint_) return;
  fail("the data is not what {} was trained on: {}", folder.string(),
       fingerprint_difference(fingerprint, fingerprint_));
}

Batch Dataset::empty_batch(int images) const {
  return {Tensor::empty({images, schema_.input.size, schema_.input.size, 3}, target_.dtype, device()),
          Tensor::empty({images}, DType::i32, device()), Tensor::empty({images}, DType::i32, device())};
}

std::unique_ptr<Dataset> open_dataset(const Settings& settings, const Target& target, DataContext& context,
                                      const TrainedOn* trained) {
  if (!settings.data.empty()) return open_image_files(settings, target, context, trained);
  require<UsageError>(trained == nullptr || trained->schema.composed,
                      "this run was trained on image files, so it needs --data");
  return open_shifted_mnist(settings, target, context);
}

}  // namespace infoflow
