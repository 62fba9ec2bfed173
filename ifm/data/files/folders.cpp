#include "ifm/data/files/folders.h"

#include <dirent.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "engine/error.h"
#include "ifm/data/files/names.h"

namespace infoflow {
namespace {

constexpr auto kClutter = std::to_array<std::string_view>(
    {"__macosx", "__pycache__", "@eadir", "thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r"});
constexpr auto kNotImageSuffixes = std::to_array<std::string_view>(
    {".txt",  ".md",  ".csv",  ".tsv", ".json", ".jsonl", ".xml",    ".xmp",     ".aae",     ".yaml",        ".yml",
     ".toml", ".ini", ".html", ".log", ".py",   ".sh",    ".ipynb",  ".pdf",     ".docx",    ".xls",         ".xlsx",
     ".zip",  ".tar", ".gz",   ".tgz", ".7z",   ".rar",   ".mp4",    ".mov",     ".avi",     ".npy",         ".npz",
     ".mat",  ".pkl", ".pt",   ".pth", ".onnx", ".lock",  ".images", ".partial", ".parquet", ".safetensors", ".out"});
constexpr auto kNotImageNames = std::to_array<std::string_view>({"readme", "license", "licence", "makefile"});
constexpr int kDeepestFolder = 30;

// std::filesystem would split each path into its components, which takes longer than decoding a small image.
struct Names {
  std::vector<std::string> folders, files;

  explicit Names(const Path& folder) {
    const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(folder.c_str()), closedir);
    if (!stream) fail("cannot read the folder {}: {}", folder.string(), std::string(std::strerror(errno)));
    while (const dirent* entry = readdir(stream.get())) {
      const std::string name = lower_case(entry->d_name);
      // Windows notes where a download came from in a stream, which becomes a file on other systems.
      if (name.starts_with('.') || name.ends_with("zone.identifier") || std::ranges::count(kClutter, name) > 0)
        continue;
      std::error_code broken_link;  // it counts as a file, and is named when that is opened
      const bool is_folder =
          entry->d_type != DT_REG && std::filesystem::is_directory(folder / entry->d_name, broken_link);
      (is_folder ? folders : files).emplace_back(entry->d_name);
    }
    std::ranges::sort(folders);
    std::ranges::sort(files);
  }

  bool are_of_a_run() const {
    const auto has = [&](const char* name) { return std::ranges::binary_search(files, std::string(name)); };
    return has("config.toml") && (has("model.json") || has("metrics.jsonl"));
  }
};

}  // namespace

FolderContent::FolderContent(const Path& folder) {
  const Names names(folder);
  for (const std::string& name : names.folders) folders.push_back(folder / name);
  for (const std::string& name : names.files) files.push_back(folder / name);
}

bool may_be_image(std::string_view name) {
  const std::size_t dot = name.rfind('.');
  return dot == std::string_view::npos
             ? std::ranges::count(kNotImageNames, lower_case(std::string(name))) == 0
             : std::ranges::count(kNotImageSuffixes, lower_case(std::string(name.substr(dot)))) == 0;
}

FolderScan::FolderScan(const Path& root) { add(root, "", 0); }

void FolderScan::add(const Path& folder, const std::string& prefix, int depth) {
  require(depth <= kDeepestFolder, "{} lies more than {} folders deep: does a link lead back to its own folder?",
          folder.string(), kDeepestFolder);
  const Names names(folder);
  if (depth > 0 && names.are_of_a_run()) return;
  if (depth > 0 && names.files.empty() && std::filesystem::is_empty(folder)) empty_folders.push_back(prefix);
  for (const std::string& name : names.files) (may_be_image(name) ? images : other_files).push_back(prefix + name);
  for (const std::string& name : names.folders) add(folder / name, prefix + name + '/', depth + 1);
}

std::vector<Path> images_under(const Path& folder) {
  const FolderScan scan(folder);
  std::vector<Path> images;
  images.reserve(scan.images.size());
  for (const std::string& name : scan.images) images.push_back(folder / name);
  return images;
}

}  // namespace infoflow
