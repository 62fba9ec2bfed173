#include "ifm/data/stored_images.h"

#include <algorithm>
#include <future>

#include "engine/launch.h"
#include "ifm/column.h"
#include "kernels/cuda/double_buffer.h"

namespace infoflow {
namespace {

// Enough that a GPU's steps are not held up by each copy.
constexpr int kStagedBytes = 16 << 20;

std::vector<Measure> group_measures() {
  using enum Measure::Statistic;
  return {{.name = "accuracy", .statistic = accuracy},
          {.name = "mean-group", .statistic = mean_group},
          {.name = "worst-group", .statistic = worst_group},
          {.name = "train-weighted", .statistic = as_in_training}};
}

class StoredImages final : public Dataset {
 public:
  StoredImages(ImageSet set, std::int64_t resident_bytes, const Target& target)
      : Dataset(target), set_(std::move(set)), pitch_(record_pitch(set_.schema.input)) {
    const Preprocessing& input = set_.schema.input;
    info_ = {.schema = set_.schema,
             .description = set_.description,
             .fingerprint = set_.fingerprint,
             .measures = group_measures(),
             .redraws = input.resize > input.size,
             .sorted_by_class = true,
             .is_own = set_.is_own,
             .summary = set_.summary,
             .left_out = set_.left_out,
             .seen_left_out = set_.seen_left_out,
             .seen = set_.seen()};
    std::int64_t bytes = 0;
    for (std::size_t part = 0; part < info_.sizes.size(); ++part) {
      info_.sizes[part] = static_cast<int>(set_.parts[part].size());
      bytes += std::int64_t{info_.sizes[part]} * pitch_;
    }
    resident_ = bytes <= resident_bytes;
  }

  std::vector<Example> examples(const Split& split) const override {
    std::vector<Example> all;
    for (const StoredExample& stored : set_.part(split.part)) {
      all.push_back({.label = stored.label, .cue = stored.cue, .identity = stored.identity});
    }
    return all;
  }

  std::unique_ptr<Loader> loader(const Stream& stream) const override {
    return std::make_unique<Cropper>(*this, stream);
  }

 private:
  struct OnDevice {
    Tensor labels, cues, records;
  };

  // A set that streams has two runs of steps on the device. One is read ahead while the steps take the other.
  class Cropper final : public Loader {
   public:
    Cropper(const StoredImages& data, const Stream& stream)
        : data_(data), stream_(stream), part_(data.on_device(stream.split.part)) {
      if (part_.records) return;
      const int steps_in_epoch = ceil_div(stream.order.count, stream.batch);
      run_steps_ = std::clamp(kStagedBytes / count_elements({stream.batch, data.pitch_}), 1, steps_in_epoch);
      const Device device = data.target_.device;
      part_.records = Tensor::persistent({2, run_steps_ * stream.batch, data.pitch_}, DType::u8, device);
      if (device.is_cuda()) uploads_ = kernels::cuda::make_double_buffer(on_device(0), run_bytes());
    }

    Batch batch(const StepCounter& counter) const override {
      const Preprocessing& input = data_.schema().input;
      Batch batch = data_.start_batch(stream_, counter);
      kernels::CropBatch call = central_crop(input, part_.records, batch.images);
      call.staged_steps = 2 * run_steps_;
      call.example_labels = part_.labels.in();
      call.example_cues = part_.cues.in();
      call.order = stream_.order;
      if (stream_.training) {
        // Training windows are as much smaller than the testing one as they are larger.
        call.least_window = std::max(1, 2 * input.size - input.resize);
        call.flip = stream_.augmentation.flip;
        call.shift_share = stream_.augmentation.shift;
        call.erase_share = stream_.augmentation.erase;
      }
      call.step = counter.tensor().in();
      call.labels = batch.labels.out();
      call.cues = batch.cues.out();
      launch(data_.target_.device, call);
      return batch;
    }

    void stage(int step) override {
      if (run_steps_ == 0 || step / run_steps_ == staged_) return;
      const int wanted = step / run_steps_;
      if (ahead_.valid()) ahead_.get();
      if (wanted != staged_ + 1 || staged_ < 0) read_run(wanted, place_for(wanted));
      if (uploads_) uploads_->send(wanted % 2);
      staged_ = wanted;
      ahead_ = std::async(std::launch::async, &Cropper::read_run, this, wanted + 1, place_for(wanted + 1));
    }

   private:
    int run_bytes() const { return part_.records.count() / 2; }
    std::uint8_t* on_device(int half) const { return part_.records.out().as<std::uint8_t>() + half * run_bytes(); }
    std::uint8_t* place_for(int run) const { return uploads_ ? uploads_->pinned(run % 2) : on_device(run % 2); }

    void read_run(int run, std::uint8_t* to) const {
      data_.read(stream_.split.part, std::span(to, run_bytes()), [&](int index) {
        return stream_.order.at(run * run_steps_ + index / stream_.batch, index % stream_.batch).example;
      });
    }

    const StoredImages& data_;
    Stream stream_;
    OnDevice part_;
    int run_steps_ = 0, staged_ = -1;
    std::unique_ptr<kernels::cuda::DoubleBuffer> uploads_;  // none on a CPU, whose runs are read into their place
    std::future<void> ahead_;                               // last, so that it ends before the rest does
  };

  void read(Part part, std::span<std::uint8_t> records, const std::function<int(int)>& example_at) const {
    const int side = schema().input.resize;
    for (int index = 0; index < std::ssize(records) / pitch_; ++index) {
      set_.read(set_.part(part)[example_at(index)].record,
                records.subspan(static_cast<std::size_t>(index) * pitch_, 3 * side * side));
    }
  }

  // Loaded at its first use.
  const OnDevice& on_device(Part part) const {
    OnDevice& loaded = loaded_[static_cast<int>(part)];
    if (loaded.labels) return loaded;
    const auto column = [&](int StoredExample::*field) {
      return Tensor::from(column_of(set_.part(part), field), {size(part)}, target_.device);
    };
    loaded = {.labels = column(&StoredExample::label), .cues = column(&StoredExample::cue)};
    if (!resident_) return loaded;
    loaded.records = Tensor::empty({size(part), pitch_}, DType::u8, target_.device);
    std::vector<std::uint8_t> bytes;
    for (int first = 0, most = std::max(1, kStagedBytes / pitch_); first < size(part); first += most) {
      const int count = std::min(most, size(part) - first);
      bytes.resize(static_cast<std::size_t>(count) * pitch_);
      read(part, bytes, [&](int index) { return first + index; });
      loaded.records.region(first * pitch_, {count, pitch_}).assign(bytes);
    }
    return loaded;
  }

  ImageSet set_;
  int pitch_;
  bool resident_;
  mutable std::array<OnDevice, 3> loaded_;
};

}  // namespace

std::unique_ptr<Dataset> make_stored_images(ImageSet set, std::int64_t resident_bytes, const Target& target) {
  return std::make_unique<StoredImages>(std::move(set), resident_bytes, target);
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
