// A data set of decoded squares. If they fit, they live on the device. If not, each loader reads them ahead of the
// steps, a few megabytes at a time.
#pragma once

#include "ifm/data/dataset.h"
#include "ifm/data/files/image_set.h"
#include "kernels/crop.h"

namespace infoflow {

inline constexpr int kLargestSize = 2048;

std::unique_ptr<Dataset> make_stored_images(ImageSet set, std::int64_t resident_bytes, const Target& target);

// The bytes from one record to the next, on the device.
int record_pitch(const Preprocessing& input);
// A call that crops the middle of each of the u8 records[batch, pitch], in order, into `images`.
kernels::CropBatch central_crop(const Preprocessing& input, const Tensor& records, const Tensor& images);

}  // namespace infoflow
