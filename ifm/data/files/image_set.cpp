#include "ifm/data/files/image_set.h"

#include <algorithm>
#include <map>

#include "engine/error.h"
#include "ifm/data/files/fingerprint.h"
#include "ifm/data/files/names.h"
#include "ifm/data/files/sample.h"
#include "ifm/data/files/split.h"
#include "ifm/data/files/summary.h"
#include "ifm/data/pictures.h"

namespace infoflow {
namespace {

// Data that 0.2.0's rules cannot read is no run's own. Such a run's classes were the outer folders.
ImageSetRequest with_new_rules(ImageSetRequest request) {
  request.rules = 2;
  request.inherited.class_level = 1;
  return request;
}

void refuse_split_options(const DataOptions& given, const std::string& reason) {
  refuse_idle(given.split_seed.has_value(), "split-seed", reason);
  refuse_idle(!given.keep_together.empty() && given.keep_together != "none", "keep-together", reason);
}

void require_classes_train(const Listing& listing, const Path& source) {
  const Attribute& label = listing.schema.label;
  require(label.count() >= 2, "{} has only the class '{}', and a classifier needs two", source.string(),
          label.values[0]);
  std::vector<bool> trains(label.count());
  for (const ListedImage& image : listing.images) {
    if (image.part.value_or(Part::train) == Part::train) trains[image.label] = true;
  }
  for (int index = 0; index < label.count(); ++index) {
    require(trains[index], "the class '{}' of {} has no training image", label.values[index], source.string());
  }
}

// Numbers the labels as a stored run does.
void adopt_classes(Listing& listing, const Attribute& known, const Path& source) {
  std::map<std::string, int> numbers;
  for (int index = 0; index < known.count(); ++index) numbers.emplace(known.values[index], index);
  for (int index = 0; index < known.count(); ++index) numbers.emplace(composed(known.values[index]), index);
  for (ListedImage& image : listing.images) {
    const std::string& name = listing.schema.label.values[image.label];
    if (!numbers.contains(name)) {
      fail("{} has the class '{}', which the run was not trained on: it knows {}", source.string(), name,
           some_of(known.values, 10));
    }
    image.label = numbers[name];
  }
  listing.schema.label.values = known.values;
}

// A fingerprint starts with the number of images.
bool resembles(const Listing& listing, const TrainedOn& trained) {
  return trained.fingerprint.starts_with(fmt::format("{}-", listing.images.size())) &&
         listing.schema.label.values == trained.schema.label.values;
}

void take_decoded(Listing& listing, const ImageCache& cache) {
  for (int record = 0; record < std::ssize(listing.images); ++record) {
    ListedImage& image = listing.images[record];
    image.record = record;
    image.identity = cache.identity(record);
    if (!cache.failure(record).empty())
      listing.left_out.push_back({.name = image.name, .reason = "as unreadable: " + cache.failure(record)});
  }
  std::erase_if(listing.images, [&](const ListedImage& image) { return !cache.failure(image.record).empty(); });
}

// An image is scored only if the model has not been fitted to it or chosen by it, under any name.
void fill_parts(ImageSet& set, const Listing& listing, const std::vector<Identity>& seen_by_run, bool is_fitted) {
  Pictures seen;
  for (const Part part : {Part::train, Part::validation, Part::test}) {
    // A run has seen its own validation images, and keeps them.
    if (part == (set.is_own ? Part::test : Part::train)) {
      for (const Identity& identity : seen_by_run) seen.add(identity);
    }
    std::vector<StoredExample>& examples = set.parts[static_cast<int>(part)];
    for (const ListedImage& image : listing.images) {
      if (image.part != part) continue;
      if (part == Part::train || !seen.has(image.identity)) {
        examples.push_back(
            {.record = image.record, .label = image.label, .cue = image.cue, .identity = image.identity});
      } else if (part == Part::test) {
        set.left_out.push_back(
            {.name = image.name, .reason = "from testing, as the same as a training or validation image"});
        ++set.seen_left_out;
      } else if (is_fitted) {
        set.left_out.push_back({.name = image.name, .reason = "from validation, as the same as a training image"});
      }
    }
    // Runs of 0.2.0 may have one folder's images as both held-out parts, and must still open.
    if (!is_fitted || part == Part::test || (part == Part::validation && listing.rules < 2)) continue;
    for (const StoredExample& example : examples) seen.add(example.identity);
  }
}

// For a run that does not know all of the images that it has seen. Renaming changes a set's checksums, but not its
// size.
void beware_of_copies(Listing& listing, bool gives_test, const ImageSetRequest& request, const TrainedOn& trained) {
  const bool is_in_its_place = std::filesystem::canonical(request.source) == trained.source;
  const bool may_be_copy = is_in_its_place ? !gives_test : std::ssize(listing.images) == trained.unrecorded;
  require(!may_be_copy,
          "{} seems to hold the run's own images, but has changed, so nothing tells which of them it held out",
          request.source.string());
  listing.notes.emplace_back(
      "The run did not record its images, and its data is gone: any copies of them here are scored");
}

void require_held_out_images(const ImageSet& set, const Listing& listing, const ImageSetRequest& request) {
  const std::string source = request.source;
  const auto differs = [&](const ListedImage& image) {
    return image.identity.pixels != listing.images[0].identity.pixels;
  };
  require(request.purpose != Purpose::train || std::ranges::any_of(listing.images, differs),
          "all images of {} are blank or alike, once decoded", source);
  for (const Part part : {Part::validation, Part::test}) {
    if (!set.part(part).empty() || (part == Part::validation && request.purpose == Purpose::test)) continue;
    require(!listing.gives(part), "each {} image of {} repeats one that the model is trained or validated on{}",
            part == Part::test ? "test" : "validation", source,
            request.purpose == Purpose::train ? ": without that part, one is drawn from the training images" : "");
    require(part != Part::test || set.seen_left_out == 0,
            "the weights have already seen every image of {} that would be tested", source);
    fail("{} has too few images to keep some for validation and testing: a class needs three {}", source,
         listing.family_column.empty() ? "different ones"
                                       : fmt::format("values of '{}', or --keep-together none", listing.family_column));
  }
}

}  // namespace

ImageSurvey::ImageSurvey(ImageSetRequest request) : request_(std::move(request)) {
  try {
    listing_ = std::make_shared<Listing>(list_images(request_));
  } catch (const std::runtime_error&) {
    if (request_.rules >= 2 || request_.purpose == Purpose::train) throw;
    request_ = with_new_rules(request_);
    listing_ = std::make_shared<Listing>(list_images(request_));
  }
  if (listing_->gives(Part::validation) && listing_->gives(Part::test)) {
    refuse_split_options(request_.given, request_.source.string() + " gives all three parts");
  }
  if (request_.purpose == Purpose::train) require_classes_train(*listing_, request_.source);
}

int ImageSurvey::images() const { return static_cast<int>(listing_->images.size()); }
int ImageSurvey::classes() const { return listing_->schema.classes(); }
const std::vector<Attribute>& ImageSurvey::attributes() const { return listing_->schema.attributes; }
int ImageSurvey::median_side() const { return median_side_of(*listing_); }

std::vector<Identity> ImageSet::seen() const {
  std::vector<Identity> identities;
  for (const Part which : {Part::train, Part::validation}) {
    for (const StoredExample& example : part(which)) identities.push_back(example.identity);
  }
  return identities;
}

ImageSet load_image_set(const ImageSurvey& survey, const Preprocessing& wanted, const TrainedOn* trained) {
  const ImageSetRequest& request = survey.request();
  const bool may_be_other = trained != nullptr && request.purpose != Purpose::train;
  const auto by_new_rules = [&] { return load_image_set(ImageSurvey(with_new_rules(request)), wanted, trained); };
  if (may_be_other && request.rules < 2 && !resembles(survey.listing(), *trained)) return by_new_rules();
  Listing listing = survey.listing();
  if (trained != nullptr) adopt_classes(listing, trained->schema.label, request.source);
  listing.schema.input = trained != nullptr  ? trained->schema.input
                         : request.rules < 2 ? wanted
                                             : with_levels_of(listing, wanted);
  const auto cache = std::make_shared<const ImageCache>(listing, listing.schema.input, request);
  take_decoded(listing, *cache);

  std::vector<std::optional<Part>> given_parts(listing.images.size());
  std::ranges::transform(listing.images, given_parts.begin(), &ListedImage::part);
  const bool gives_test = listing.gives(Part::test);
  std::vector<Part> drawn =
      complete_split(listing, request.given.split_seed.value_or(request.inherited.split_seed.value_or(0)));
  ImageSet set{.schema = listing.schema,
               .read = [cache](int record, std::span<std::uint8_t> pixels) { cache->read(record, pixels); },
               .path_of = [cache](int record) { return cache->path_of(record); },
               .fingerprint = fingerprint_of(listing, *cache),
               .left_out = listing.left_out};
  set.is_own = trained == nullptr || set.fingerprint == trained->fingerprint;

  const std::vector<Identity>& seen = trained != nullptr ? trained->seen : request.never_tested;
  if (may_be_other && !set.is_own) {
    refuse_split_options(request.given, request.source.string() + " is not the run's own data, and is not split");
    if (trained->unrecorded > 0) beware_of_copies(listing, gives_test, request, *trained);
    if (request.rules < 2) return by_new_rules();
    const bool is_tested_whole = request.purpose == Purpose::test && !gives_test;
    for (std::size_t index = 0; index < given_parts.size(); ++index) {
      listing.images[index].part = is_tested_whole ? Part::test : given_parts[index].value_or(Part::train);
    }
    drawn.clear();
  }
  fill_parts(set, listing, seen, set.is_own || request.purpose != Purpose::test);
  if (request.purpose == Purpose::train) require_classes_train(listing, request.source);
  if (request.purpose != Purpose::repair) require_held_out_images(set, listing, request);
  describe(set, listing, request, drawn);
  return set;
}

}  // namespace infoflow
