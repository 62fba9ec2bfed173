// Makes a batch from stored square images: a window of each, resized bilinearly, perhaps mirrored, and normalised.
#pragma once

#include "kernels/batch_order.h"
#include "kernels/upsample.h"

namespace infoflow::kernels {

struct CropBatch {
  static constexpr const char* name = "crop_batch";
  struct Window {
    const std::uint8_t* pixels;
    int example;
    int top, left, side;
    bool mirrored;
  };

  In records;  // u8 [records, pitch], each [stored_side, stored_side, 3]
  int pitch = 0, stored_side = 0;
  // Zero if `records` has the whole split. Otherwise it has the batches of this many steps, in order.
  int staged_steps = 0;
  In example_labels, example_cues;  // i32 [examples], optional
  BatchOrder order;
  int batch = 0, side = 0;
  int least_window = 0;  // a window's side is uniform from this to `stored_side`; zero for the central `side` pixels
  bool flip = false;     // mirrors half of the images
  std::array<float, 3> scale{}, shift{};  // from a channel's byte to its value
  In step;
  Out images;        // [batch, side, side, 3]
  Out labels, cues;  // i32 [batch]
  Out workspace;

  void views(auto&& visit) { visit(records, example_labels, example_cues, step, images, labels, cues, workspace); }
  std::size_t bytes() const { return images.bytes() + images.count; }

  INFOFLOW_HD Window window(int image) const {
    const BatchOrder::Place place = order.at(current_step(step), image);
    const int record = staged_steps == 0 ? place.example : current_step(step) % staged_steps * batch + image;
    const RandomBits bits = order.bits(place, 0);
    const int extent = least_window == 0 ? side : least_window + below(bits[0], stored_side - least_window + 1);
    const int room = stored_side - extent;
    return {records.as<std::uint8_t>() + record * pitch,
            place.example,
            least_window == 0 ? room / 2 : below(bits[1], room + 1),
            least_window == 0 ? room / 2 : below(bits[2], room + 1),
            extent,
            flip && below(bits[3], 2) == 1};
  }
  INFOFLOW_HD void store_labels(int image, const Window& window) const {
    if (!labels) return;
    labels.as<int>()[image] = example_labels.as<int>()[window.example];
    cues.as<int>()[image] = example_cues.as<int>()[window.example];
  }
  INFOFLOW_HD const std::uint8_t* row(const Window& window, int y) const {
    return window.pixels + 3 * ((window.top + y) * stored_side + window.left);
  }
  INFOFLOW_HD Taps row_taps(const Window& window, int y) const { return Axis(window.side, side, false).taps(y); }
  INFOFLOW_HD Taps column_taps(const Window& window, int x) const {
    return row_taps(window, window.mirrored ? side - 1 - x : x);
  }
  INFOFLOW_HD float normalized(float byte, int channel) const { return byte * scale[channel] + shift[channel]; }
};

}  // namespace infoflow::kernels
