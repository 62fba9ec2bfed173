#include "models/pretrained.h"

#include <fcntl.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

namespace infoflow {
namespace {

// What DataParallel, a Lightning module and torch.compile put before each name.
constexpr std::array kWrappers{"module.", "model.", "_orig_mod."};

constexpr std::string_view kConversion =
    R"(import sys, torch, safetensors.torch as st; w = torch.load(sys.argv[1], "cpu", weights_only=True); )"
    R"(w = w.get("state_dict", w.get("model_state_dict", w.get("model", w))); )"
    R"(st.save_file({k: v.contiguous().clone() for k, v in w.items()}, sys.argv[2]))";

std::string shell_word(std::string_view text) {
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? std::string(R"('\'')") : std::string(1, letter);
  return word + "'";
}

// torch.save writes a zip archive, and before version 1.6 it wrote a pickle.
bool is_from_torch_save(const Path& path) {
  using Signature = std::array<std::uint8_t, 4>;
  Signature start{};
  if (status_of(path).st_size < std::ssize(start)) return false;
  FileHandle(path, O_RDONLY).read_at(0, start);
  return start == Signature{'P', 'K', 3, 4} || start == Signature{0x80, 0x02, 0x8a, 0x0a};
}

bool has_prefix(const TensorMap& weights, const std::string& prefix) {
  const auto first = weights.lower_bound(prefix);
  return first != weights.end() && first->first.starts_with(prefix);
}

void remove_wrappers(TensorMap& stored, const TensorMap& own) {
  // Wrappers nest in any order.
  for (std::size_t round = 0; round < kWrappers.size(); ++round) {
    for (const char* wrapper : kWrappers) {
      if (!has_prefix(own, wrapper)) rename_prefix(stored, wrapper, "");
    }
  }
}

struct Mismatch {
  const char* kind;
  std::vector<std::string> tensors;
};

void require_none(const std::vector<Mismatch>& mismatches, const Path& path) {
  constexpr std::size_t kMostNamed = 4;
  std::vector<std::string> clauses;
  for (const Mismatch& mismatch : mismatches) {
    const std::size_t count = mismatch.tensors.size();
    if (count == 0) continue;
    const auto named = std::span(mismatch.tensors).first(std::min(count, kMostNamed));
    clauses.push_back(fmt::format("{}: {}{}", mismatch.kind, fmt::join(named, ", "),
                                  count > kMostNamed ? fmt::format(" and {} more", count - kMostNamed) : ""));
  }
  require(clauses.empty(), "{} is for another model. {}", path.string(), fmt::join(clauses, ". "));
}

}  // namespace

void rename_prefix(TensorMap& weights, const std::string& from, const std::string& to) {
  std::vector<std::string> names;
  for (auto next = weights.lower_bound(from); next != weights.end() && next->first.starts_with(from); ++next) {
    names.push_back(next->first);
  }
  for (const std::string& name : names) {
    const std::string renamed = to + name.substr(from.size());
    if (weights.contains(renamed)) continue;
    weights[renamed] = std::move(weights.at(name));
    weights.erase(name);
  }
}

bool load_pretrained(const Model& model, const Path& path) {
  require(!is_from_torch_save(path),
          "{} is in PyTorch's own format. Convert it to safetensors with: python3 -c {} {} {}", path.string(),
          shell_word(kConversion), shell_word(path.string()), shell_word(path.string() + ".safetensors"));
  const TensorMap own = export_tensors(model.tensors());
  TensorMap stored = read_safetensors(path).tensors;
  remove_wrappers(stored, own);
  model.adopt(stored);

  const auto is_head = [&](const std::string& name) {
    return model.head() != nullptr && name.starts_with(model.head_name() + '.');
  };
  bool head_fits = true;
  Mismatch missing{"Not in the file"};
  Mismatch reshaped{"Of another shape"};
  for (const auto& [name, tensor] : own) {
    const auto found = stored.find(name);
    if (found != stored.end() && found->second.shape == tensor.shape) continue;
    if (is_head(name)) {
      head_fits = false;
    } else if (found == stored.end()) {
      missing.tensors.push_back(fmt::format("'{}'", name));
    } else {
      reshaped.tensors.push_back(
          fmt::format("'{}' ({} for the model's {})", name, to_string(found->second.shape), to_string(tensor.shape)));
    }
  }
  // A deeper network's file can hold all of this one's names and shapes.
  Mismatch unknown{"Not in the model"};
  for (const auto& [name, tensor] : stored) {
    if (own.contains(name) || is_head(name) || name.ends_with("num_batches_tracked")) continue;
    unknown.tensors.push_back(fmt::format("'{}'", name));
  }
  require_none({missing, unknown, reshaped}, path);

  std::vector<NamedTensor> wanted = model.tensors();
  std::erase_if(wanted, [&](const NamedTensor& named) { return !head_fits && is_head(named.name); });
  import_tensors(wanted, stored, path.string());
  return head_fits;
}

std::string published_weights(const std::string& model) {
  return model == "dinov2-small" || model == "dinov2-base" ? "hf:facebook/" + model : "";
}

}  // namespace infoflow
