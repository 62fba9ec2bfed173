#include "ifm/methods/swaps.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "engine/launch.h"
#include "ifm/settings/descent.h"
#include "kernels/telltale.h"

namespace infoflow {
namespace {

using kernels::DescribeBands;
using kernels::DescribePatches;
using kernels::kCells;

constexpr const char* kPatches = "patches";
constexpr const char* kBands = "frequencies";
constexpr const char* kColour = "colour";

const Setting<Names> kSwap(
    {.name = "swap",
     .help = "What training images swap with each other, where it gives the class away by itself",
     .fallback = "none",
     .choices = one_of({kPatches, kBands, kColour, "none"})});

// The other images keep their cues, so a cue still decides where nothing else does.
constexpr float kSwappingShare = 0.9F;
// These two are shares of what the class itself would tell.
constexpr float kLeastLeadOfCell = 0.3F;
constexpr float kLeastToldByColour = 0.2F;
constexpr float kJudgeRate = 0.01F;

// The orthonormal cosine transform of planes[count, side, side] along each axis, or its inverse. Each leaves the two
// axes swapped. Unlike a Fourier transform, it keeps a wave that does not fit the image in a few coefficients.
Tensor cosine_transform(const Tensor& planes, bool inverse) {
  const int side = planes.extent(-1);
  std::vector<float> values(static_cast<std::size_t>(side) * side);
  for (int wave = 0; wave < side; ++wave) {
    const double height = std::sqrt((wave == 0 ? 1.0 : 2.0) / side);
    for (int at = 0; at < side; ++at) {
      values[inverse ? at * side + wave : wave * side + at] =
          static_cast<float>(height * std::cos(std::numbers::pi * wave * (at + 0.5) / side));
    }
  }
  const Tensor matrix = Tensor::from(values, {side, side}, planes.device());
  return linear(permute(linear(planes, matrix), {0, 2, 1}), matrix);
}

// One batch on its way through the judges.
struct Hearing {
  const Batch& batch;
  Tensor lots;  // fp32 [images]: an image swaps if its lot is positive
  Tensor loss;
  std::vector<Term> terms;

  Tensor room_for_cells(int values) const {
    return Tensor::empty({lots.count(), kCells, values}, batch.images.dtype(), lots.device());
  }
  Tensor shares(const CellJudge& judge, const Tensor& cells) {
    const CellJudge::Verdict verdict = judge(cells, batch.labels);
    loss = loss ? loss + verdict.loss : verdict.loss;
    return verdict.shares;
  }
  Tensor noted(const std::string& name, const Tensor& chosen) {
    terms.push_back({.info = {.name = name, .unit = "the share that was swapped"}, .loss = {.value = mean(chosen)}});
    return chosen;
  }
  Tensor telltale_cells(const std::string& name, const CellJudge& judge, const Tensor& cells) {
    const Tensor told = shares(judge, cells);
    const Tensor chosen = Tensor::empty(told.shape(), DType::f32, told.device());
    launch(
        told.device(),
        kernels::ChooseCells{.shares = told.in(), .lots = lots.in(), .lead = kLeastLeadOfCell, .chosen = chosen.out()});
    return noted(name, chosen);
  }
  // One image's colour says too little to be judged, so the batch decides for all.
  Tensor telltale_colours(const CellJudge& judge, const Tensor& means) {
    const Tensor told = mean(shares(judge, cast(means, batch.images.dtype()).reshape({-1, 1, 3})));
    const Tensor chosen = Tensor::empty(lots.shape(), DType::f32, lots.device());
    launch(told.device(),
           kernels::ChooseImages{
               .share = told.in(), .lots = lots.in(), .least = kLeastToldByColour, .chosen = chosen.out()});
    return noted(kColour, chosen);
  }
};

Tensor swap_cells(const Tensor& planes, const Tensor& chosen, const Tensor& first_chosen = {}) {
  const int side = planes.extent(-1);
  Tensor swapped = Tensor::empty(planes.shape(), DType::f32, planes.device());
  launch(planes.device(), kernels::SwapCells{.planes = planes.in(),
                                             .chosen = chosen.in(),
                                             .first_chosen = first_chosen.in(),
                                             .side = side,
                                             .margin = side / (4 * kernels::kGridSide),
                                             .swapped = swapped.out()});
  return swapped;
}

}  // namespace

const SettingGroup kSwapSettings{.title = "Swaps", .settings = {&kSwap}};

Swaps::Swaps(const MethodContext& context, std::vector<std::unique_ptr<Optimizer>>& optimizers)
    : random_(rank_stream(context.settings[kSeed], "swaps")) {
  const Names wanted = context.settings[kSwap];
  require<UsageError>(wanted.size() < 2 || std::ranges::count(wanted, "none") == 0, "--swap none must stand alone");
  const auto appoint = [&](std::optional<CellJudge>& judge, const char* name, int cells, int values) {
    if (std::ranges::count(wanted, name) > 0) add_child(name, judge.emplace(context, cells, values));
  };
  appoint(patches_, kPatches, kCells, DescribePatches::kValues);
  appoint(bands_, kBands, kCells, DescribeBands::kValues);
  appoint(colour_, kColour, 1, 3);
  if (parameters().empty()) return;
  const OptimizerOptions options{.rule = Rule::adamw, .learning_rate = {.peak = kJudgeRate}};
  optimizers.push_back(std::make_unique<Optimizer>(parameters(), options, context.dtype()));
}

Swaps::Result Swaps::operator()(Batch batch, const StepCounter& counter) const {
  if (parameters().empty()) return {.batch = batch};
  const Scope scope("swaps");
  const Device device = batch.images.device();
  const int images = batch.images.extent(0);
  const int side = batch.images.extent(1);
  const Draw draw{.random = random_, .step = counter.tensor(), .device = device};
  Hearing hearing{.batch = batch, .lots = random_uniform(draw, {images}, kSwappingShare - 1, kSwappingShare)};

  Tensor planes = permute(cast(batch.images, DType::f32), {0, 3, 1, 2}).reshape({-1, side, side});
  const Tensor means = mean(planes.reshape({3 * images, -1}), 1);
  // Patches come first, since a mark also shows in the spectrum.
  if (patches_) {
    const Tensor cells = hearing.room_for_cells(DescribePatches::kValues);
    launch(device, DescribePatches{.planes = planes.in(), .means = means.in(), .side = side, .cells = cells.out()});
    planes = swap_cells(planes, hearing.telltale_cells(kPatches, *patches_, cells));
  }
  if (bands_ || colour_) {
    const Tensor spectra = cosine_transform(planes, false);
    Tensor bands;
    if (bands_) {
      const Tensor cells = hearing.room_for_cells(DescribeBands::kValues);
      launch(device, DescribeBands{.spectra = spectra.in(), .side = side, .cells = cells.out()});
      bands = hearing.telltale_cells(kBands, *bands_, cells);
    }
    // A spectrum's first coefficient is the mean colour.
    const Tensor colours =
        colour_ ? hearing.telltale_colours(*colour_, means) : Tensor::zeros({images}, DType::f32, device);
    planes = cosine_transform(swap_cells(spectra, bands, colours), true);
  }
  batch.images = cast(permute(planes.reshape({images, 3, side, side}), {0, 2, 3, 1}), batch.images.dtype());
  hearing.terms.push_back({.info = {.name = "judges", .unit = "the sum of their cross-entropies, in nats"},
                           .loss = {.value = hearing.loss, .weight = Tensor::scalar(1.0F, device)}});
  return {.batch = batch, .terms = hearing.terms};
}

}  // namespace infoflow
