#include "apps/arguments/arguments.h"
#include "apps/commands.h"
#include "ifm/methods/method.h"

namespace infoflow {

void add_predict(CLI::App& app) {
  const auto predict = std::make_shared<PredictCommand>();
  CLI::App& command = *app.add_subcommand("predict", "Print the likeliest class of each image, and its probability");
  command.add_option("RUN", predict->folder, "The run's folder")->required();
  command.add_option("IMAGE", predict->inputs, "Image files, or folders of them")->required();
  command.add_option("--top", predict->options.top, "How many classes to print for each")
      ->check(CLI::Range(1, 100'000))
      ->capture_default_str();
  command.add_option("--format", predict->format, "What to print")
      ->check(CLI::IsMember({"text", "csv", "json"}))
      ->capture_default_str();
  command.add_option("--weights", predict->options.weights,
                     "Which, such as last or repaired; by default the selected ones");
  command.add_option("--embeddings", predict->embeddings, "Write what the head reads, a row for each printed image")
      ->type_name("FILE.npy");
  command.add_option("--heat-maps", predict->heat_maps, "Write each image with the places that speak for its class")
      ->type_name("FOLDER");
  for (const MethodEntry* method : all_methods()) {
    for (const HeadInfo& head : method->heads) {
      const std::string flag = fmt::format("--{}-head", head.name);
      if (command.get_option_no_throw(flag) != nullptr) continue;
      command.add_flag_callback(
          flag, [predict, &head] { predict->options.head = head.name; },
          fmt::format("Ask the run's second head, which {}", head.help));
    }
  }
  add_settings(command, predict->settings, chooses_hardware);
  command.footer("Example:\n  ifm predict runs/mine cat.jpg more-photos --top 3 --format json");
  command.callback([=] { predict->run(); });
}

}  // namespace infoflow
