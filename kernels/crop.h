// Makes a batch from stored square images: a window of each, resized bilinearly and normalised. For training it may
// also be mirrored, shifted and partly erased, in that order.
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
    int down, right;  // the shift, in the result's pixels
    IndexRange erased_rows, erased_columns;

    INFOFLOW_HD bool erases(int y, int x) const {
      return y >= erased_rows.begin && y < erased_rows.end && x >= erased_columns.begin && x < erased_columns.end;
    }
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
  // The farthest shift along each axis, as a share of the side. The border's reflection fills the gap.
  float shift_share = 0.0F;
  // The side of a square that is set to zero, as a share of the image's. Its centre is on any pixel.
  float erase_share = 0.0F;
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
    const RandomBits more_bits = order.bits(place, 1);
    return {.pixels = records.as<std::uint8_t>() + record * pitch,
            .example = place.example,
            .top = least_window == 0 ? room / 2 : below(bits[1], room + 1),
            .left = least_window == 0 ? room / 2 : below(bits[2], room + 1),
            .side = extent,
            .mirrored = flip && below(bits[3], 2) == 1,
            .down = draw_shift(more_bits[0]),
            .right = draw_shift(more_bits[1]),
            .erased_rows = draw_erased(more_bits[2]),
            .erased_columns = draw_erased(more_bits[3])};
  }
  INFOFLOW_HD void store_labels(int image, const Window& window) const {
    if (!labels) return;
    labels.as<int>()[image] = example_labels.as<int>()[window.example];
    cues.as<int>()[image] = example_cues.as<int>()[window.example];
  }
  INFOFLOW_HD const std::uint8_t* row(const Window& window, int y) const {
    return window.pixels + 3 * ((window.top + y) * stored_side + window.left);
  }
  INFOFLOW_HD Taps row_taps(const Window& window, int y) const { return taps(window, reflected(y - window.down)); }
  INFOFLOW_HD Taps column_taps(const Window& window, int x) const {
    const int column = reflected(x - window.right);
    return taps(window, window.mirrored ? side - 1 - column : column);
  }
  INFOFLOW_HD float normalized(float byte, int channel) const { return byte * scale[channel] + shift[channel]; }

 private:
  INFOFLOW_HD int pixels_in(float share) const { return static_cast<int>(rintf(share * static_cast<float>(side))); }
  INFOFLOW_HD int draw_shift(std::uint32_t bits) const {
    const int reach = std::min(pixels_in(shift_share), side - 1);
    return below(bits, 2 * reach + 1) - reach;
  }
  INFOFLOW_HD IndexRange draw_erased(std::uint32_t bits) const {
    const int extent = pixels_in(erase_share);
    const int begin = below(bits, side) - extent / 2;
    return {.begin = std::max(begin, 0), .end = std::min(begin + extent, side)};
  }
  INFOFLOW_HD int reflected(int at) const { return at < 0 ? -at : std::min(at, 2 * (side - 1) - at); }
  INFOFLOW_HD Taps taps(const Window& window, int at) const { return Axis(window.side, side, false).taps(at); }
};

}  // namespace infoflow::kernels
