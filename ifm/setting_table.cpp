#include "ifm/information_flow.h"
#include "ifm/method.h"
#include "ifm/settings.h"

namespace infoflow {
namespace {

std::vector<std::string> objective_names() {
  std::vector<std::string> names;
  for (const Objective& objective : Objective::all()) names.emplace_back(objective.name);
  return names;
}

SettingInfo choice(const char* name, const char* group, std::string Settings::*member, const char* help,
                   std::vector<std::string> choices) {
  return {name, group, member, help, 0, 0, std::move(choices)};
}

}  // namespace

const std::vector<SettingInfo>& setting_table() {
  using S = Settings;
  constexpr const char* kMethod = "Method";
  constexpr const char* kFlows = "Information flow";
  constexpr const char* kTraining = "Training";
  static const std::vector<SettingInfo> table{
      {"mnist", kDataGroup, &S::mnist,
       "Folder of the four IDX files, gzipped or not. Without it, the embedded synthetic set"},
      {"textures", kDataGroup, &S::textures,
       "Folder with a subfolder of JPEG or PNG textures for each class, such as DTD"},
      {"texture-index", kDataGroup, &S::texture_index, "Which image of each texture folder to use, by name", 0, 1e6},
      {"textures-per-class", kDataGroup, &S::textures_per_class,
       "How many images of each folder to use, from that one on", 1, 500},
      choice("shortcut", kDataGroup, &S::shortcut, "What else gives the digit away in training",
             {"texture", "colour", "pixel"}),
      {"correlation", kDataGroup, &S::correlation,
       "The share of training images whose shortcut is their label's, from chance to 1", 0, 1},
      {"data", kDataGroup, &S::data, "Your own images: a folder with a subfolder for each class, or a CSV manifest"},
      {"path-column", kDataGroup, &S::path_column,
       "The manifest's column of files, if it is not path, filename or the like"},
      {"label-column", kDataGroup, &S::label_column, "Its column of classes, if it is not label, y or class"},
      {"split-column", kDataGroup, &S::split_column,
       "Its column of train, val and test, or 0, 1 and 2, if it is not split"},
      {"attribute-columns", kDataGroup, &S::attribute_columns,
       "Its columns that form groups with the label, or none; by default attribute, place or group"},

      {"size", kImagesGroup, &S::size, "The side of the network's input; 0 for the images' own, within 32 to 224", 0,
       kLargestSize},
      {"crop", kImagesGroup, &S::crop,
       "The share of an image's side that testing sees. Below 1, training takes random crops", 0.6, 1},
      {"flip", kImagesGroup, &S::flip, "Mirror half of the training images"},
      {"split-seed", kImagesGroup, &S::split_seed, "Seed of the validation and test images, where the data names none",
       0, 2147483647},

      choice("method", kMethod, &S::method, "The training method", method_names()),
      choice("model", kMethod, &S::model, "The network", model_names()),
      {"init", kMethod, &S::init,
       "A safetensors file to start from, with torchvision's or timm's names. It brings gentler defaults"},
      {"width", kMethod, &S::width, "Channels of the first block, or of fi-revnet's couplings; 0 for the model's own",
       0, 2048},
      {"depth", kMethod, &S::depth, "Couplings in each level of fi-revnet; 0 for its own", 0, 64},
      {"texture-weight", kMethod, &S::texture_weight, "dual: the weight of the texture head's cross-entropy", 0, 1e6},
      {"logit-penalty", kMethod, &S::logit_penalty, "sd: the weight of half the mean squared logit", 0, 1e6},
      {"nuisance-weight", kMethod, &S::nuisance_weight, "ice: the weight of the nuisance classifier's cross-entropy", 0,
       1e6},
      {"nuisance-steps", kMethod, &S::nuisance_steps, "ice: updates of the nuisance classifier in each step", 1, 100},

      choice("objective", kFlows, &S::objective, "The bound F that the critics maximise", objective_names()),
      {"ifm-weight", kFlows, &S::ifm_weight, "The weight of the flows' F in the loss", 0, 1e6},
      {"flow-weights", kFlows, &S::flow_weights, "A further factor for each flow, from the input on", 0, 1e6},
      {"ifm-warmup", kFlows, &S::ifm_warmup, "Steps over which that weight rises from zero", 0, 1e9},
      {"taps", kFlows, &S::taps, "The feature maps that flows join, in order; all if none are named"},
      {"samples", kFlows, &S::samples, "Positions sampled in each image for each flow (K)", 1, 4096},
      choice("marginals", kFlows, &S::marginals, "Where a marginal pair's second feature comes from",
             {"same-image", "other-image"}),
      {"reach", kFlows, &S::reach,
       "Farthest marginal position, as a share of the map's side; 0 for anywhere. infonce draws none", 0, 1},
      {"critic", kFlows, &S::critic, "Hidden widths of each critic", 1, 8192},
      {"critic-rate", kFlows, &S::critic_rate, "The learning rate of the critics, and of ice's nuisance classifier", 0,
       1e3},

      {"steps", kTraining, &S::steps, "Training steps", 1, 1e9},
      {"epochs", kTraining, &S::epochs, "Passes over the training set, in place of --steps", 0, 1e6},
      {"batch", kTraining, &S::batch, "Images in a step", 1, 32768},
      {"seed", kTraining, &S::seed, "Seed of the initial weights, the batches and the sampled positions", 0,
       2147483647},
      choice("optimizer", kTraining, &S::optimizer, "The model's optimiser", {"sgd", "adamw", "adamax"}),
      {"learning-rate", kTraining, &S::learning_rate, "The model's peak learning rate", 0, 1e9},
      choice("schedule", kTraining, &S::schedule, "How the model's learning rate falls",
             {"constant", "linear", "cosine"}),
      {"warmup", kTraining, &S::warmup, "Steps over which the learning rate rises from zero", 0, 1e9},
      {"momentum", kTraining, &S::momentum, "SGD's momentum, or Adam's first beta", 0, 0.9999},
      {"weight-decay", kTraining, &S::weight_decay, "The model's weight decay", 0, 1e3},
      {"clip", kTraining, &S::clip, "Largest L2 norm of the model's gradient; 0 for no clipping", 0, 1e9},
      {"validations", kTraining, &S::validations, "Evenly spaced validations, which select the best weights", 1, 1e6},
      {"select",
       kTraining,
       &S::select,
       "The validation figures whose best weights are kept. With --data, accuracy by default",
       0,
       0,
       {"digit", "texture", "accuracy", "mean-group", "worst-group"}},

      {"device", kMachineGroup, &S::device, "auto, cpu, cuda or cuda:I"},
      choice("precision", kMachineGroup, &S::precision, "auto is bf16 where the hardware has it",
             {"auto", "fp32", "tf32", "bf16"}),
      {"threads", kMachineGroup, &S::threads, "CPU threads; 0 for all that the machine has", 0, 1024},
      {"graph", kMachineGroup, &S::graph, "Replay a GPU's step as one CUDA Graph"},
      {"checkpoint-seconds", kMachineGroup, &S::checkpoint_seconds, "Time between checkpoints", 0, 1e9},
      {"cache", kMachineGroup, &S::cache, "Folder for the decoded images of --data; by default ~/.cache/infoflow"},
      {"resident-mb", kMachineGroup, &S::resident_mb,
       "Decoded images up to this size stay on the device, and more stream from the cache", 0, 2000},
  };
  return table;
}

}  // namespace infoflow
