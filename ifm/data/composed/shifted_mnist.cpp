// Digits with a shortcut: a texture behind them, their colour, or one white pixel. In training it goes with the label,
// and in validation and testing it is random, or absent. All three are a paint and a ground for each class.
#include <xxhash.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/checksum.h"
#include "engine/launch.h"
#include "ifm/data/composed/materials.h"
#include "ifm/data/shortcut.h"
#include "ifm/data/source.h"
#include "kernels/compose.h"

namespace infoflow {
namespace {

static_assert(kShapeSide == kernels::ComposeBatch::kSide);

using Bytes = std::vector<std::uint8_t>;

// The embedded set is drawn with the system's own sin and hypot, so a pixel may differ between machines.
constexpr const char* kSyntheticFingerprint = "synthetic";

std::string unless_textured(const Settings& settings) {
  return settings[kShortcut] == "texture" ? "" : "--shortcut is " + settings[kShortcut];
}

const Setting<std::string> kMnist(
    {.name = "mnist",
     .help = "Folder of the four IDX files, gzipped or not. Without it, the embedded synthetic set",
     .role = Role::place,
     .is_path = true});
const Setting<std::string> kTextures({.name = "textures",
                                      .help = "Folder with a subfolder of textures for each class, such as DTD",
                                      .role = Role::place,
                                      .is_path = true,
                                      .why_idle = unless_textured});
const Setting<int> kTextureIndex({.name = "texture-index",
                                  .help = "Which image of each texture folder to use, by name",
                                  .fallback = "0",
                                  .most = 1e6,
                                  .why_idle = unless_textured});
const Setting<int> kTexturesPerClass({.name = "textures-per-class",
                                      .help = "How many images of each folder to use, from that one on",
                                      .fallback = "1",
                                      .least = 1,
                                      .most = 500,
                                      .why_idle = unless_textured});

const SettingGroup kDigitSettings{
    .title = "Composed digits, without --data",
    .settings = {&kMnist, &kTextures, &kTextureIndex, &kTexturesPerClass, &kShortcut, &kCorrelation}};

struct LoadedShapes {
  std::string source;
  Tensor pixels, labels;
  std::array<int, 3> sizes{};
  int classes = 0;
  std::uint32_t checksum = 0;
};

const LoadedShapes& load_shapes(const std::string& source, Device device, std::any& kept) {
  const auto* last = std::any_cast<LoadedShapes>(&kept);
  if (last != nullptr && last->source == source && last->pixels.device().backend == device.backend) return *last;
  const Shapes shapes = source.empty() ? synthetic_digits() : read_idx_folder(source);
  const auto count = static_cast<int>(shapes.labels.size());
  return kept.emplace<LoadedShapes>(
      LoadedShapes{.source = source,
                   .pixels = Tensor::from(shapes.pixels, {count, kShapeSide, kShapeSide}, device),
                   .labels = Tensor::from(shapes.labels, {count}, device),
                   .sizes = {shapes.train, shapes.validation, shapes.test},
                   .classes = std::ranges::max(shapes.labels) + 1,
                   .checksum = checksum_of(shapes.labels, checksum_of(shapes.pixels))});
}

// Evenly spaced, fully saturated hues.
Bytes hues(int classes) {
  Bytes paints;
  for (int index = 0; index < classes; ++index) {
    for (const double channel : hue_of(index, classes)) paints.push_back(std::lround(255 * channel));
  }
  return paints;
}

// Black. Class c's mark is a white pixel, in every third row of the left edge.
std::vector<Image> plain_grounds(int classes, bool marked) {
  std::vector<Image> grounds(classes,
                             {.height = kShapeSide, .width = kShapeSide, .pixels = Bytes(3 * kShapeSide * kShapeSide)});
  for (int index = 0; marked && index < classes; ++index) {
    std::fill_n(&grounds[index].pixels[3 * ((2 + 3 * (index % 10)) * kShapeSide + index / 10)], 3, 255);
  }
  return grounds;
}

struct Atlas {
  Tensor pixels, sizes;
  std::uint32_t checksum;

  Atlas(const std::vector<Image>& grounds, std::uint32_t checksum_so_far, Device device) {
    const Shape shape{static_cast<int>(grounds.size()), kTextureSide, kTextureSide, 3};
    Bytes bytes(count_elements(shape));
    std::vector<int> extents;
    for (const Image& ground : grounds) {
      for (int y = 0; y < ground.height; ++y) {
        std::copy_n(&ground.pixels[3 * y * ground.width], 3 * ground.width,
                    &bytes[3 * kTextureSide * (extents.size() / 2 * kTextureSide + y)]);
      }
      extents.insert(extents.end(), {ground.height, ground.width});
    }
    pixels = Tensor::from(bytes, shape, device);
    sizes = Tensor::from(extents, {shape[0], 2}, device);
    checksum = checksum_of(bytes, checksum_so_far);
  }
};

std::vector<Image> training_grounds(const Settings& settings, int classes) {
  if (settings[kShortcut] != "texture") return plain_grounds(classes, settings[kShortcut] == "pixel");
  const TextureChoice choice{
      .classes = classes, .index = settings[kTextureIndex], .per_class = settings[kTexturesPerClass]};
  return settings[kMnist].empty() ? synthetic_textures(choice) : read_texture_folder(settings[kTextures], choice);
}

std::string describe(const Settings& settings) {
  const bool synthetic = settings[kMnist].empty();
  const std::string set =
      settings[kShortcut] == "colour" ? (synthetic ? "coloured synthetic digits" : "coloured MNIST")
      : settings[kShortcut] == "pixel"
          ? (synthetic ? "synthetic digits with a pixel" : "one-pixel shiftMNIST")
          : fmt::format("{}, texture set {}", synthetic ? "synthetic digits on synthetic textures" : "shiftedMNIST",
                        settings[kTextureIndex]);
  return settings[kCorrelation] == 1 ? set : fmt::format("{}, correlation {}", set, settings[kCorrelation]);
}

class ShiftedMnist final : public Dataset {
 public:
  ShiftedMnist(const Settings& settings, const Target& target, DataContext& context)
      : Dataset(target),
        shapes_(load_shapes(settings[kMnist], target_.device, context.kept)),
        grounds_(training_grounds(settings, shapes_.classes), shapes_.checksum, target_.device),
        shifted_grounds_(settings[kShortcut] == "pixel"
                             ? Atlas(plain_grounds(shapes_.classes, false), 0, target_.device)
                             : grounds_) {
    const int classes = shapes_.classes;
    aligned_share_ = static_cast<float>(aligned_share(settings, classes));
    paints_ = Tensor::from(settings[kShortcut] == "colour" ? hues(classes) : Bytes(3 * classes, 255), {classes, 3},
                           target_.device);
    info_.sizes = shapes_.sizes;
    info_.description = describe(settings);
    info_.synthetic = settings[kMnist].empty();
    info_.fingerprint = info_.synthetic ? kSyntheticFingerprint : fmt::format("{:08x}", grounds_.checksum);
    info_.measures = {
        {.name = "digit"}, {.name = "texture", .of_shortcut = true}, {.name = "aligned", .aligned = true}};
    info_.groups_as_grid = info_.redraws = true;
    Schema& schema = info_.schema;
    schema.label.name = "digit";
    for (int index = 0; index < classes; ++index) schema.label.values.push_back(std::to_string(index));
    // The pixel is no attribute, since held-out images lack it.
    if (settings[kShortcut] != "pixel") schema.attributes = {{.name = "texture", .values = schema.label.values}};
  }

  // Only composing an image tells its cue and its pixels.
  std::vector<Example> examples(const Split& split) const override {
    constexpr int kBatch = 500;
    constexpr int kValues = 3 * kShapeSide * kShapeSide;
    std::vector<Example> all;
    const StepCounter counter(target_.device);
    for (; std::ssize(all) < size(split.part); counter.advance()) {
      const Batch batch = compose(fixed_stream(split, kBatch), counter);
      const std::vector<int> labels = batch.labels.to_ints();
      const std::vector<int> cues = batch.cues.to_ints();
      const std::vector<float> pixels = batch.images.to_floats();
      for (int image = 0; image < kBatch; ++image) {
        all.push_back({.label = labels[image],
                       .cue = cues[image],
                       .identity = {.pixels = XXH3_64bits(&pixels[image * kValues], kValues * sizeof(float))}});
      }
    }
    all.resize(size(split.part));
    return all;
  }

  std::unique_ptr<Loader> loader(const Stream& stream) const override {
    return std::make_unique<Composer>(*this, stream);
  }

 private:
  struct Composer final : Loader {
    const ShiftedMnist& data;
    Stream stream;

    Composer(const ShiftedMnist& owner, const Stream& chosen) : data(owner), stream(chosen) {}
    Batch batch(const StepCounter& counter) const override { return data.compose(stream, counter); }
  };

  Batch compose(const Stream& stream, const StepCounter& counter) const {
    Batch batch = start_batch(stream, counter);
    const bool trains = stream.split.part == Part::train;
    const Atlas& grounds = trains || stream.split.aligned ? grounds_ : shifted_grounds_;
    launch(target_.device,
           kernels::ComposeBatch{.shapes = shapes_.pixels.in(),
                                 .shape_labels = shapes_.labels.in(),
                                 .textures = grounds.pixels.in(),
                                 .texture_sizes = grounds.sizes.in(),
                                 .paints = paints_.in(),
                                 .classes = shapes_.classes,
                                 .textures_per_class = grounds.pixels.extent(0) / shapes_.classes,
                                 .texture_side = kTextureSide,
                                 .first = std::accumulate(info_.sizes.begin(),
                                                          info_.sizes.begin() + static_cast<int>(stream.split.part), 0),
                                 .order = stream.order,
                                 .aligned_share = stream.split.aligned ? 1
                                                  : trains             ? aligned_share_
                                                                       : 0,
                                 .step = counter.tensor().in(),
                                 .images = batch.images.out(),
                                 .labels = batch.labels.out(),
                                 .cues = batch.cues.out()});
    if (schema().attributes.empty()) batch.cues = Tensor::zeros({stream.batch}, DType::i32, target_.device);
    return batch;
  }

  LoadedShapes shapes_;
  Atlas grounds_, shifted_grounds_;
  Tensor paints_;
  float aligned_share_;
};

class ComposedDigits final : public Source {
 public:
  explicit ComposedDigits(DataContext& context) : context_(context) {}

  DataFacts facts() const override { return {.side = kShapeSide}; }
  std::unique_ptr<Dataset> open(const Settings& settings, const Target& target) const override {
    require<UsageError>(settings[kShortcut] != "texture" || settings[kMnist].empty() == settings[kTextures].empty(),
                        "--mnist and --textures go together: give both, or neither for the embedded set");
    return std::make_unique<ShiftedMnist>(settings, target, context_);
  }

 private:
  DataContext& context_;
};

}  // namespace

const SourceEntry kComposedDigits{
    .settings = {&kDigitSettings},
    .defaults =
        [](const Settings& settings) {
          return Overrides{{"select", settings[kShortcut] == "pixel" ? "digit" : "digit,texture"}};
        },
    .survey = [](const Settings&, const OpenRequest&,
                 DataContext& context) { return std::make_unique<ComposedDigits>(context); },
    .difference = [](const std::string&, const std::string&) { return "its digits or its textures differ"; },
    .refusal = "does not go with --data",
    .figures_help =
        "In training each digit has its own shortcut, and in testing that is random or absent. <b>Texture</b> is how "
        "often the shortcut's class is named: by the same output, or by a second head if the method has one for it. "
        "<b>Aligned</b> is the digit accuracy with the training shortcuts.",
    .validation_labels = "shifted validation labels"};

}  // namespace infoflow
