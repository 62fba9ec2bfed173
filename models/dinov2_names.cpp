#include "models/dinov2_names.h"

#include <array>

namespace infoflow {
namespace {

struct Renaming {
  std::string_view theirs, ours;
};

// Hugging Face's files keep the names that the attention's layers had in older versions of transformers.
constexpr std::array kOfHuggingFace{Renaming{".attention.attention.query.", ".attention.q_proj."},
                                    Renaming{".attention.attention.key.", ".attention.k_proj."},
                                    Renaming{".attention.attention.value.", ".attention.v_proj."},
                                    Renaming{".attention.output.dense.", ".attention.o_proj."}};
constexpr std::array kOfTimm{Renaming{"cls_token", "embeddings.cls_token"},
                             Renaming{"mask_token", "embeddings.mask_token"},
                             Renaming{"pos_embed", "embeddings.position_embeddings"},
                             Renaming{"patch_embed.proj.", "embeddings.patch_embeddings.projection."},
                             Renaming{"blocks.", "encoder.layer."},
                             Renaming{".attn.proj.", ".attention.o_proj."},
                             Renaming{".ls1.gamma", ".layer_scale1.lambda1"},
                             Renaming{".ls2.gamma", ".layer_scale2.lambda1"},
                             Renaming{"norm.", "layernorm."},
                             Renaming{"head.", "classifier."}};
constexpr std::string_view kTimmQkv = ".attn.qkv.";
constexpr std::array kQkvParts{".attention.q_proj.", ".attention.k_proj.", ".attention.v_proj."};

std::string renamed(std::string name, std::span<const Renaming> renamings) {
  for (const auto& [theirs, ours] : renamings) {
    if (const std::size_t at = name.find(theirs); at != std::string::npos) name.replace(at, theirs.size(), ours);
  }
  return name;
}

bool is_joined_qkv(const std::string& name, const HostTensor& tensor) {
  return name.find(kTimmQkv) != std::string::npos && !tensor.shape.empty() && tensor.shape[0] % 3 == 0;
}

void add_qkv_parts(const std::string& name, const HostTensor& joined, TensorMap& weights) {
  Shape shape = joined.shape;
  shape[0] /= 3;
  const std::ptrdiff_t count = std::ssize(joined.values) / 3;
  for (int part = 0; part < 3; ++part) {
    const auto first = joined.values.begin() + part * count;
    weights[renamed(name, std::array{Renaming{kTimmQkv, kQkvParts[part]}})] = {shape, {first, first + count}};
  }
}

}  // namespace

void rename_dinov2_weights(TensorMap& weights) {
  const bool from_timm = weights.contains("pos_embed") && weights.contains("cls_token");
  if (from_timm) {
    // timm leaves out the mask token, which only pretraining reads.
    const std::size_t width = weights.at("cls_token").values.size();
    weights.try_emplace("mask_token", HostTensor{{1, static_cast<int>(width)}, std::vector<float>(width)});
  }
  TensorMap ours;
  for (auto& [stored_name, tensor] : weights) {
    std::string name = from_timm ? renamed(stored_name, kOfTimm) : renamed(stored_name, kOfHuggingFace);
    if (name.starts_with("embeddings.") || name.starts_with("encoder.") || name.starts_with("layernorm.")) {
      name.insert(0, "dinov2.");
    }
    if (is_joined_qkv(name, tensor)) {
      add_qkv_parts(name, tensor, ours);
    } else {
      ours[name] = std::move(tensor);
    }
  }
  weights = std::move(ours);
}

}  // namespace infoflow
