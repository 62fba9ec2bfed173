// WebP, TIFF, BMP, GIF, HEIC and AVIF. libvips brings some eighty libraries with it, so it is loaded at its first use.
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <memory>

#include "engine/error.h"
#include "ifm/data/files/raster.h"

namespace infoflow {
namespace {

using namespace std::string_view_literals;

// The name fixes the binary interface, and so the numbers and the signatures below.
constexpr const char* kLibrary = "libvips.so.42";
constexpr int kFormatUchar = 0;
constexpr int kFormatUshort = 2;
constexpr int kFormatFloat = 6;
constexpr int kSpaceSrgb = 22;
constexpr std::array kSpacesToConvert{13, 15, 16, 21};  // Lab, CMYK, and Lab's two packed forms
constexpr int kFailOnTruncated = 1;
constexpr int kLogWarning = 16;

struct VipsImage;
using Owned = std::unique_ptr<VipsImage, void (*)(VipsImage*)>;

struct Format {
  const char* name;
  std::size_t offset;
  std::string_view signature;
  const char* loader;
};

// Each names its loader, since libvips would also open a PDF, an SVG or a video.
constexpr std::array<Format, 8> kFormats{
    {{.name = "WebP", .offset = 8, .signature = "WEBP", .loader = "vips_webpload_buffer"},
     {.name = "TIFF", .offset = 0, .signature = "II*\0"sv, .loader = "vips_tiffload_buffer"},
     {.name = "TIFF", .offset = 0, .signature = "MM\0*"sv, .loader = "vips_tiffload_buffer"},
     {.name = "TIFF", .offset = 0, .signature = "II+\0"sv, .loader = "vips_tiffload_buffer"},
     {.name = "TIFF", .offset = 0, .signature = "MM\0+"sv, .loader = "vips_tiffload_buffer"},
     {.name = "BMP", .offset = 0, .signature = "BM", .loader = "vips_magickload_buffer"},
     {.name = "GIF", .offset = 0, .signature = "GIF8", .loader = "vips_gifload_buffer"},
     {.name = "HEIC or AVIF", .offset = 4, .signature = "ftyp", .loader = "vips_heifload_buffer"}}};

class Vips {
 public:
  Vips() : library_(dlopen(kLibrary, RTLD_LAZY)) {
    require(library_ != nullptr, "its format needs libvips, and {} cannot be loaded", kLibrary);
    using Handler = void(const char*, int, const char*, void*);
    Handler* const ignore = [](const char*, int, const char*, void*) {};
    get<unsigned(const char*, int, Handler*, void*)>("g_log_set_handler")("VIPS", kLogWarning, ignore, nullptr);
    require(get<int(const char*)>("vips_init")("ifm") == 0, "libvips cannot start");
    get<void(int)>("vips_cache_set_max")(0);    // or it would keep pointers to our buffers
    get<void(int)>("vips_concurrency_set")(1);  // each of our threads has a file of its own
  }

  template <class Signature>
  Signature* get(const char* name) const {
    void* const symbol = dlsym(library_, name);
    require(symbol != nullptr, "this libvips has no {}", name);
    return reinterpret_cast<Signature*>(symbol);
  }

  int number(const char* name, const Owned& image) const { return get<int(VipsImage*)>(name)(image.get()); }

  // Null if the operation fails.
  template <class... Arguments>
  Owned apply(const char* operation, const Owned& image, int first, Arguments... named) const {
    VipsImage* result = nullptr;
    get<int(VipsImage*, VipsImage**, int, ...)>(operation)(image.get(), &result, first, named..., nullptr);
    return owned(result);
  }

  Owned load(const Format& format, std::string_view bytes) const {
    VipsImage* result = nullptr;
    const auto loader = get<int(const void*, std::size_t, VipsImage**, ...)>(format.loader);
    loader(bytes.data(), bytes.size(), &result, "fail_on", kFailOnTruncated, "memory", 1, nullptr);
    return owned(result);
  }

  // Empty if the file turns out to be damaged.
  template <class Sample>
  std::vector<Sample> samples(const Owned& image) const {
    std::size_t size = 0;
    const std::unique_ptr<void, void (*)(void*)> memory(
        get<void*(VipsImage*, std::size_t*)>("vips_image_write_to_memory")(image.get(), &size),
        get<void(void*)>("g_free"));
    const auto* first = static_cast<const Sample*>(memory.get());
    const std::size_t count = size / sizeof(Sample);
    return memory ? std::vector(first, first + count) : std::vector<Sample>();
  }

 private:
  Owned owned(VipsImage* image) const { return {image, get<void(VipsImage*)>("g_object_unref")}; }

  void* library_;
};

}  // namespace

Raster decode_with_vips(std::string_view bytes, const RasterRequest& request) {
  const auto format = std::ranges::find_if(kFormats, [&](const Format& each) {
    return bytes.substr(std::min(each.offset, bytes.size())).starts_with(each.signature);
  });
  require(format != kFormats.end(), "it is no JPEG, PNG, WebP, TIFF, BMP, GIF, HEIC or AVIF");
  static const Vips vips;
  // All threads share libvips's own message, so it could be another file's.
  const auto require_sound = [&](bool sound) {
    require(sound, "it is a damaged {} file, or a kind that libvips cannot read", format->name);
  };
  const auto checked = [&](Owned image) {
    require_sound(image != nullptr);
    return image;
  };
  Owned image = checked(vips.load(*format, bytes));
  const int orientation = vips.number("vips_image_get_orientation", image);
  if (std::ranges::count(kSpacesToConvert, vips.number("vips_image_get_interpretation", image)) > 0) {
    image = checked(vips.apply("vips_colourspace", image, kSpaceSrgb));
  }
  const int bands = vips.number("vips_image_get_bands", image);
  const int sample = vips.number("vips_image_get_format", image);
  const int colours = bands >= 3 ? 3 : 1;
  const bool has_alpha = bands == colours + 1 && (sample == kFormatUchar || sample == kFormatUshort);
  Raster raster = empty_raster(vips.number("vips_image_get_height", image), vips.number("vips_image_get_width", image),
                               has_alpha ? bands : colours);
  raster.format = format->name;
  raster.is_deep = sample != kFormatUchar;
  raster.orientation = orientation;
  if (request.header_only) return raster;

  if (raster.channels < bands) image = checked(vips.apply("vips_extract_band", image, 0, "n", raster.channels));
  if (raster.is_deep) {
    raster.deep = vips.samples<float>(checked(vips.apply("vips_cast", image, kFormatFloat)));
  } else {
    raster.bytes = vips.samples<std::uint8_t>(image);
  }
  require_sound(raster.deep.size() + raster.bytes.size() == raster.samples());
  return raster;
}

}  // namespace infoflow
