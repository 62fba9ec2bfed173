#include "ifm/data/stored_images.h"

#include <algorithm>
#include <future>

#include "engine/launch.h"

namespace infoflow {
namespace {

using Bytes = std::vector<std::uint8_t>;

// Enough that a GPU's steps are not held up by each copy.
constexpr int kStagedBytes = 16 << 20;

class StoredImages final : public Dataset {
 public:
  StoredImages(ImageStore store, const Settings& settings, const Target& target)
      : Dataset(target), store_(std::move(store)), pitch_(record_pitch(store_.schema.input)), flip_(settings.flip) {
    schema_ = store_.schema;
    description_ = store_.description;
    fingerprint_ = store_.fingerprint;
    std::int64_t bytes = 0;
    for (std::size_t part = 0; part < sizes_.size(); ++part) {
      sizes_[part] = static_cast<int>(store_.parts[part].size());
      bytes += std::int64_t{sizes_[part]} * pitch_;
    }
    resident_ = bytes <= std::int64_t{settings.resident_mb} * 1'000'000;
  }

 private:
  struct OnDevice {
    Tensor labels, cues, records;
  };

  class Cropper final : public Loader {
   public:
    Cropper(const StoredImages& data, const Stream& stream)
        : data_(data), stream_(stream), part_(data.on_device(stream.split.part)) {
      if (part_.records) return;
      staged_steps_ = std::max(1, kStagedBytes / count_elements({stream.batch, data.pitch_}));
      part_.records = Tensor::empty({staged_steps_ * stream.batch, data.pitch_}, DType::u8, data.device());
    }

    Batch batch(const StepCounter& counter) const override {
      const Preprocessing& input = data_.schema_.input;
      Batch batch = data_.empty_batch(stream_.batch);
      kernels::CropBatch call = central_crop(input, part_.records, batch.images);
      call.staged_steps = staged_steps_;
      call.example_labels = part_.labels.in();
      call.example_cues = part_.cues.in();
      call.order = stream_.order;
      // Training windows are as much smaller than the testing one as they are larger.
      call.least_window = stream_.training ? std::max(1, 2 * input.size - input.resize) : 0;
      call.flip = stream_.training && data_.flip_;
      call.step = counter.tensor().in();
      call.labels = batch.labels.out();
      call.cues = batch.cues.out();
      launch(data_.device(), call);
      return batch;
    }

    void stage(int step) override {
      if (staged_steps_ == 0 || step / staged_steps_ == staged_) return;
      const int wanted = step / staged_steps_;
      if (ahead_.valid()) ahead_.get();
      if (wanted != staged_ + 1 || staged_ < 0) read_steps(wanted);
      part_.records.assign(buffer_);
      staged_ = wanted;
      ahead_ = std::async(std::launch::async, &Cropper::read_steps, this, wanted + 1);
    }

   private:
    void read_steps(int run) {
      data_.read(stream_.split.part, part_.records.extent(0), buffer_, [&](int index) {
        return stream_.order.at(run * staged_steps_ + index / stream_.batch, index % stream_.batch).example;
      });
    }

    const StoredImages& data_;
    Stream stream_;
    OnDevice part_;
    int staged_steps_ = 0, staged_ = -1;
    Bytes buffer_;
    std::future<void> ahead_;  // last, so that it ends before the rest does
  };

  std::unique_ptr<Loader> make_loader(const Stream& stream) const override {
    return std::make_unique<Cropper>(*this, stream);
  }

  void read(Part part, int count, Bytes& bytes, const std::function<int(int)>& example_at) const {
    bytes.resize(static_cast<std::size_t>(count) * pitch_);
    const int side = schema_.input.resize;
    for (int index = 0; index < count; ++index) {
      store_.read(store_.parts[static_cast<int>(part)][example_at(index)].record,
                  std::span(bytes).subspan(static_cast<std::size_t>(index) * pitch_, 3 * side * side));
    }
  }

  // Loaded at its first use.
  const OnDevice& on_device(Part part) const {
    OnDevice& loaded = loaded_[static_cast<int>(part)];
    if (loaded.labels) return loaded;
    const auto column = [&](int StoredExample::*field) {
      std::vector<int> values(size(part));
      std::ranges::transform(store_.parts[static_cast<int>(part)], values.begin(), field);
      return Tensor::from(values, {size(part)}, device());
    };
    loaded = {column(&StoredExample::label), column(&StoredExample::cue)};
    if (!resident_) return loaded;
    loaded.records = Tensor::empty({size(part), pitch_}, DType::u8, device());
    Bytes bytes;
    for (int first = 0, most = std::max(1, kStagedBytes / pitch_); first < size(part); first += most) {
      const int count = std::min(most, size(part) - first);
      read(part, count, bytes, [&](int index) { return first + index; });
      loaded.records.region(first * pitch_, {count, pitch_}).assign(bytes);
    }
    return loaded;
  }

  ImageStore store_;
  int pitch_;
  bool flip_, resident_;
  mutable std::array<OnDevice, 3> loaded_;
};

}  // namespace

std::unique_ptr<Dataset> make_stored_images(ImageStore store, const Settings& settings, const Target& target) {
  return std::make_unique<StoredImages>(std::move(store), settings, target);
}

int record_pitch(const Preprocessing& input) { return round_up(3 * input.resize * input.resize, 16); }

kernels::CropBatch central_crop(const Preprocessing& input, const Tensor& records, const Tensor& images) {
  kernels::CropBatch call{.records = records.in(),
                          .pitch = record_pitch(input),
                          .stored_side = input.resize,
                          .order = {.count = images.extent(0)},
                          .batch = images.extent(0),
                          .side = input.size,
                          .images = images.out()};
  for (int channel = 0; channel < 3; ++channel) {
    call.scale[channel] = static_cast<float>(1 / (255 * input.deviation[channel]));
    call.shift[channel] = static_cast<float>(-input.mean[channel] / input.deviation[channel]);
  }
  return call;
}

}  // namespace infoflow
