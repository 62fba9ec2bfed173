// Everything that might give the class away, and each image's value of it.
#pragma once

#include <optional>

#include "ifm/analysis/audit/file_facts.h"
#include "ifm/analysis/audit/places.h"
#include "ifm/analysis/audit/values.h"
#include "ifm/watch.h"

namespace infoflow::audit {

class Collection;

// A row for each item.
struct Measurements {
  std::vector<FileFacts> files;
  std::vector<Looks> looks;
  std::vector<Thumbnail> thumbnails;
};

// It reads every file once.
Measurements measure(const Collection& collection, const Watch& watch);

enum class Family : std::uint8_t { file, picture, place, scene };

// How a cue can be hidden in an image, or swapped for another image's.
enum class Edit : std::uint8_t { none, quality, size, shape, tones, colour, detail, border, place, scene };

struct CueKind {
  std::string name;     // such as "jpeg-quality"
  std::string subject;  // starts a sentence, as in "The JPEG quality"
  Family family = Family::picture;
  Edit edit = Edit::none;
  // One cause moves many cues: compression changes the noise and the file's length too. This is largest for causes, and
  // least for what much else could have moved.
  double directness = 1;
};

struct Cue {
  CueKind kind;
  Values values;
  std::optional<Place> place;
};

// All that were tried, whether or not they tell anything.
std::vector<Cue> try_cues(const Collection& collection, const Measurements& measurements, const Halves& halves,
                          const Watch& watch);

}  // namespace infoflow::audit
