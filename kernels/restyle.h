// Gives each image the texture statistics of its partner, the next image of the batch, and keeps its shapes.
// Its luminance is filtered towards the partner's power spectrum, and is then painted in the partner's colours.
#pragma once

#include <algorithm>

#include "kernels/random.h"

namespace infoflow::kernels {

INFOFLOW_HD int partner_of(int image, int images) { return image + 1 == images ? 0 : image + 1; }

// planes[pixel] = red + green + blue.
struct Luminance {
  static constexpr const char* name = "luminance";
  In images;
  Out planes;  // fp32

  void views(auto&& visit) { visit(images, planes); }

  INFOFLOW_HD int items() const { return planes.count; }
  INFOFLOW_HD void compute(int pixel) const {
    planes.as()[pixel] = images.load(3 * pixel) + images.load(3 * pixel + 1) + images.load(3 * pixel + 2);
  }
};

// Multiplies each Fourier coefficient by (the partner's amplitude / its own)^strength, so that its phase stays.
//
// The spectra are Hartley transforms along each axis, which are real. The four values at (+-u, +-v) hold the two
// Fourier coefficients at (u, v) and (u, -v), as their sums and differences.
struct SwapSpectrum {
  static constexpr const char* name = "swap_spectrum";
  static constexpr float kPowerFloor = 5e-4F;  // keeps what a flat image lacks from being amplified

  In spectra;    // fp32 [images, side, side]
  In strengths;  // fp32 [images]
  int side = 0;
  Out swapped;

  void views(auto&& visit) { visit(spectra, strengths, swapped); }

  INFOFLOW_HD int half() const { return side / 2 + 1; }
  INFOFLOW_HD int items() const { return strengths.count * half() * half(); }
  INFOFLOW_HD void compute(int item) const {
    const int image = item / half() / half();
    const int u = item / half() % half();
    const int v = item % half();
    const int minus_u = u == 0 ? 0 : side - u;
    const int minus_v = v == 0 ? 0 : side - v;
    const std::array at{u * side + v, minus_u * side + v, u * side + minus_v, minus_u * side + minus_v};
    const auto coefficients = [&](int of) {
      const float* t = spectra.as() + of * side * side;
      return std::array{t[at[1]] + t[at[2]], t[at[0]] - t[at[3]], t[at[0]] + t[at[3]], t[at[1]] - t[at[2]]};
    };
    std::array<float, 4> own = coefficients(image);
    const std::array<float, 4> other = coefficients(partner_of(image, strengths.count));
    for (int i = 0; i < 4; i += 2) {
      const float ratio = (0.25F * (other[i] * other[i] + other[i + 1] * other[i + 1]) + kPowerFloor) /
                          (0.25F * (own[i] * own[i] + own[i + 1] * own[i + 1]) + kPowerFloor);
      const float gain = 0.5F * expf(0.5F * strengths.as()[image] * logf(ratio));
      own[i] *= gain;
      own[i + 1] *= gain;
    }
    float* out = swapped.as() + image * side * side;
    out[at[0]] = own[2] + own[1];
    out[at[1]] = own[0] + own[3];
    out[at[2]] = own[0] - own[3];
    out[at[3]] = own[2] - own[1];
  }
};

// Paints the pixel that has a given rank among an image's keys in the colour that has that rank among its partner's
// luminances. Ranks come from histograms, and a colour is the mean of its bin. All sums are of integers, so their
// order does not matter.
struct SwapPalette {
  static constexpr const char* name = "swap_palette";
  static constexpr int kBins = 256;
  static constexpr float kLevelsPerUnit = 1024;
  // For one image. Index 0 is its keys, and 1 its partner's luminances.
  struct Tables {
    std::array<int, 2> highest, negated_lowest;
    std::array<std::array<int, kBins>, 2> counts;  // and then their running totals
    std::array<std::array<int, kBins>, 3> colour_sums;
    std::array<std::array<float, kBins>, 3> paints;
  };

  In images;            // [images, area, 3]
  In keys, luminances;  // fp32 [images, area]
  In labels;            // i32 [images]
  Out restyled;
  Out partner_labels;  // i32

  void views(auto&& visit) { visit(images, keys, luminances, labels, restyled, partner_labels); }

  // Also tames NaN.
  INFOFLOW_HD static int level(float value) {
    return static_cast<int>(std::min(1e3F, std::max(-1e3F, value)) * kLevelsPerUnit);
  }

  // `Team` has index(), count() and wait(), and add() and raise() that all of its members may call on one int.
  template <class T, class Team>
  INFOFLOW_HD void compute(int image, Tables& tables, Team team) const {
    const int area = keys.count / labels.count;
    const int partner = partner_of(image, labels.count);
    const auto share = [&](int items, auto&& body) {
      for (int item = team.index(); item < items; item += team.count()) body(item);
    };
    const T* colours = images.as<T>() + 3 * partner * area;
    T* out = restyled.as<T>() + 3 * image * area;
    if (team.index() == 0) partner_labels.as<int>()[image] = labels.as<int>()[partner];

    const float* own_keys = keys.as() + image * area;
    const float* partner_keys = luminances.as() + partner * area;
    share(2, [&](int which) { tables.highest[which] = tables.negated_lowest[which] = -(1 << 30); });
    share(kBins, [&](int bin) {
      tables.counts[0][bin] = tables.counts[1][bin] = 0;
      for (auto& sums : tables.colour_sums) sums[bin] = 0;
    });
    team.wait();
    for (int which = 0; which < 2; ++which) {
      int highest = -(1 << 30);
      int negated_lowest = highest;
      share(area, [&](int pixel) {
        const int value = level((which == 0 ? own_keys : partner_keys)[pixel]);
        highest = std::max(highest, value);
        negated_lowest = std::max(negated_lowest, -value);
      });
      team.raise(tables.highest[which], highest);
      team.raise(tables.negated_lowest[which], negated_lowest);
    }
    team.wait();
    const auto binner = [&](int which, const float* plane) {
      const int shift = tables.negated_lowest[which];
      const float scale = kBins / static_cast<float>(tables.highest[which] + shift + 1);
      return [=](int pixel) {
        return std::min(kBins - 1, static_cast<int>(static_cast<float>(level(plane[pixel]) + shift) * scale));
      };
    };
    const auto own_bin = binner(0, own_keys);
    const auto partner_bin = binner(1, partner_keys);
    // Colours lie within +-4, so this unit keeps any image's sums below 2^31.
    const auto unit = static_cast<float>(std::min(1 << 12, (1 << 28) / area));
    share(area, [&](int pixel) {
      const int bin = partner_bin(pixel);
      team.add(tables.counts[0][own_bin(pixel)], 1);
      team.add(tables.counts[1][bin], 1);
      for (int c = 0; c < 3; ++c) {
        team.add(tables.colour_sums[c][bin], static_cast<int>(rintf(float(colours[3 * pixel + c]) * unit)));
      }
    });
    team.wait();
    share(2, [&](int which) {
      for (int bin = 0, total = 0; bin < kBins; ++bin) tables.counts[which][bin] = total += tables.counts[which][bin];
    });
    team.wait();
    share(kBins, [&](int bin) { choose_paint(tables, bin, unit); });
    team.wait();
    share(area, [&](int pixel) {
      const int bin = own_bin(pixel);
      for (int c = 0; c < 3; ++c) out[3 * pixel + c] = T(tables.paints[c][bin]);
    });
  }

  // From the partner's bin that holds this bin's middle rank.
  INFOFLOW_HD static void choose_paint(Tables& tables, int bin, float unit) {
    const auto before = [&](int which, int at) { return at == 0 ? 0 : tables.counts[which][at - 1]; };
    if (before(0, bin) == tables.counts[0][bin]) return;
    const int rank = (before(0, bin) + tables.counts[0][bin]) / 2;
    int found = 0;
    for (int reach = kBins / 2; reach > 0; reach /= 2) found += tables.counts[1][found + reach - 1] <= rank ? reach : 0;
    const float scale = 1.0F / (unit * static_cast<float>(tables.counts[1][found] - before(1, found)));
    for (int c = 0; c < 3; ++c) tables.paints[c][bin] = static_cast<float>(tables.colour_sums[c][found]) * scale;
  }
};

}  // namespace infoflow::kernels
