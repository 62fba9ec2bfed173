// The command line. Exit status: 0 done, 1 failed, 2 wrong usage.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>
#include <numeric>

#include "apps/commands.h"
#include "apps/terminal.h"
#include "apps/text.h"
#include "apps/workloads.h"
#include "engine/error.h"
#include "ifm/methods/method.h"
#include "ifm/training/catalogue.h"
#include "ifm/training/recipe.h"

namespace infoflow {
namespace {

constexpr const char* kExamples = R"(Examples:
  ifm train --out runs/mine --data photos        a robust model of your own images
  ifm train --out runs/demo                      IFM on the embedded synthetic set
  ifm train --out runs/erm --method erm --mnist data/mnist --textures data/dtd
  ifm train --out runs/erm --resume              continue after an interruption
  mpirun -n 4 ifm train --out runs/big --data photos --batch 512
  ifm eval runs/erm
  ifm probe runs/erm --repair 100                what each layer still knows, and a refitted model
  ifm repair runs/mine --data field --out runs/field
  ifm predict runs/mine new-photos --top 3 --format csv
  ifm report runs/erm runs/demo --out both.html
  ifm reproduce --out runs/table --mnist data/mnist --textures data/dtd
  ifm bench --kernels --workload paper)";

// Adds a flag for each setting that `wanted` accepts.
void add_settings(CLI::App& command, Overrides& overrides, const std::function<bool(const SettingInfo&)>& wanted,
                  bool show_defaults = false) {
  const Settings defaults = show_defaults ? resolve_recipe({}).settings : Settings();
  for (const auto& [setting, heading] : catalogue()) {
    if (!wanted(*setting)) continue;
    const std::string name = setting->name;
    CLI::Option* option =
        command
            .add_option_function<std::string>(
                "--" + name, [&overrides, name](const std::string& text) { overrides[name] = text; }, setting->help)
            ->group(heading)
            ->type_name(setting->choices ? CLI::detail::join(setting->choices(), "|") : "VALUE")
            ->default_str(show_defaults ? defaults.text(*setting) : "");
    // Alone, such a flag means true.
    if (setting->fallback == "false") option->expected(0)->expected(0, 1)->type_name("[true|false]");
  }
}

bool is_among(const SettingInfo& info, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, info.name) > 0;
}

bool chooses_hardware(const SettingInfo& info) { return is_among(info, {"device", "precision", "threads", "graph"}); }
// For data that has moved.
bool locates_data(const SettingInfo& info) {
  return info.role == Role::place || is_among(info, {"cache", "resident-mb"});
}
// How a source is read, and not what a trained run has fixed.
bool reads_data(const SettingInfo& info, const SourceEntry& source) {
  return std::ranges::count(source.settings.front()->settings, info.name, &SettingInfo::name) > 0 &&
         !is_among(info, {"correlation", "size", "fit", "split-seed"});
}

std::string methods_help() {
  Table table{.text_columns = 2};
  for (const MethodEntry* method : all_methods()) table.rows.push_back({"  " + method->name, method->summary});
  return "Methods:\n" + table.plain();
}

void add_train(CLI::App& app) {
  const auto train = std::make_shared<TrainCommand>();
  CLI::App& command = *app.add_subcommand("train", "Train a model, test it and write a report");
  command.add_option("--out", train->out, "The run's folder")->required()->type_name("RUN");
  command.add_flag("--resume", train->resume, "Continue the run in that folder, with its own settings");
  command.add_option("--config", train->config, "A TOML file of settings, which flags override")->type_name("FILE");
  command
      .add_option("--continue-from", train->continue_from,
                  "Take a finished run on to a larger total of --steps or --epochs")
      ->type_name("RUN")
      ->excludes("--config");
  command.add_flag("--profile", train->profile, "Print the time of each op");
  command.add_flag("--alone", train->alone, "Under mpirun or srun, train a run of its own in each process");
  add_settings(
      command, train->settings, [](const SettingInfo&) { return true; }, true);
  command.footer(
      methods_help() +
      "\nThe defaults shown are those of --method ifm on composed digits. With --data they follow the images, and the\n"
      "run says what it chose. A setting that would have no effect is refused.\n\nExamples:\n"
      "  ifm train --out runs/mine --data photos\n"
      "  ifm train --out runs/plain --data photos --method erm --freeze all\n"
      "  ifm train --out runs/dual --method dual --mnist data/mnist --textures data/dtd\n"
      "  ifm train --out runs/longer --continue-from runs/dual --steps 6000");
  command.callback([=] { train->run(); });
}

void add_eval(CLI::App& app) {
  const auto eval = std::make_shared<EvalCommand>();
  CLI::App& command = *app.add_subcommand("eval", "Test a run's weights, on its own data or on other data");
  command.add_option("RUN", eval->folder, "The run's folder");
  command.add_flag("--json", eval->json, "Print JSON, as in result.json");
  command
      .add_option("--weights", eval->weights,
                  "Which, such as last or repaired; by default the last and the selected ones")
      ->delimiter(',');
  add_settings(command, eval->settings, [](const SettingInfo& info) {
    return reads_data(info, kImageFiles) || reads_data(info, kComposedDigits) || chooses_hardware(info) ||
           locates_data(info);
  });
  command.footer("Example:\n  ifm eval runs/mine --data other-photos");
  command.callback([=] {
    // As in "--weights last RUN", where the list has taken the folder too.
    if (eval->folder.empty() && eval->weights.size() > 1) {
      eval->folder = eval->weights.back();
      eval->weights.pop_back();
    }
    require<UsageError>(!eval->folder.empty(), "RUN is required");
    eval->run();
  });
}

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

void add_probe(CLI::App& app) {
  const auto probe = std::make_shared<ProbeCommand>();
  ProbeOptions& options = probe->options;
  CLI::App& command = *app.add_subcommand("probe", "Measure what each layer still holds, with refitted linear heads");
  command.add_option("RUN", probe->folder, "The run's folder")->required();
  command.add_option("--weights", options.weights, "Which to freeze")->capture_default_str();
  command.add_option("--layers", options.layers, "Which of the model's taps; all by default")
      ->delimiter(',')
      ->allow_extra_args(false);
  command.add_option("--labels", options.budgets, "How many labelled validation images each head gets")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::Range(1, 10'000))
      ->capture_default_str();
  command
      .add_option("--repair", options.repair_budget, "Save RUN/repaired.safetensors, whose head is refitted on so many")
      ->check(CLI::Range(1, 10'000))
      ->type_name("LABELS");
  command.add_flag("--json", probe->json, "Print JSON, as in probe.json");
  add_settings(command, probe->settings,
               [](const SettingInfo& info) { return chooses_hardware(info) || locates_data(info); });
  command.footer("Example:\n  ifm probe runs/ifm --repair 100 && ifm eval runs/ifm --weights repaired");
  command.callback([=] { probe->run(); });
}

void add_repair(CLI::App& app) {
  const auto repair = std::make_shared<RepairCommand>();
  CLI::App& command = *app.add_subcommand("repair", "Refit a run's head on a few labelled images from the field");
  command.add_option("RUN", repair->folder, "The run's folder, which stays as it is")->required();
  command.add_option("--out", repair->out, "The new run's folder")->required()->type_name("NEW");
  command.add_option("--weights", repair->weights, "Which to start from; by default the selected ones");
  add_settings(command, repair->settings, [](const SettingInfo& info) {
    return (reads_data(info, kImageFiles) && info.name != "keep-together") || chooses_hardware(info) ||
           is_among(info, {"cache", "resident-mb"});
  });
  command.get_option("--data")->required()->description("The field's images, in any layout that train takes");
  command.footer("Example:\n  ifm repair runs/mine --data field-photos --out runs/field");
  command.callback([=] { repair->run(); });
}

void add_report(CLI::App& app) {
  const auto report = std::make_shared<ReportCommand>();
  CLI::App& command = *app.add_subcommand("report", "Write one HTML page that shows and compares runs");
  command.add_option("RUN", report->folders, "The runs' folders")->required();
  command
      .add_option("--out", report->out, "The page; by default RUN/report.html for one run, and report.html for several")
      ->type_name("FILE");
  add_settings(command, report->settings, locates_data);
  command.callback([=] { report->run(); });
}

void add_reproduce(CLI::App& app) {
  const auto reproduce = std::make_shared<ReproduceCommand>();
  CLI::App& command = *app.add_subcommand("reproduce", "Train every row of a published table, and print it");
  command.add_option("--out", reproduce->out, "The folder for the runs and tables. Finished runs in it are kept")
      ->required()
      ->type_name("DIR");
  command.add_option("--seeds", reproduce->seeds, "Seeds for each recipe and texture set")
      ->check(CLI::Range(1, 1000))
      ->capture_default_str();
  command.add_option("--texture-sets", reproduce->texture_sets, "Their indexes")
      ->delimiter(',')
      ->check(CLI::Range(0, 1'000'000))
      ->capture_default_str();
  command.add_option("--table", reproduce->table, "Which table")
      ->check(CLI::IsMember({"paper", "ablation", "shortcuts", "photographs"}))
      ->capture_default_str();
  command.add_option("--recipes", reproduce->recipes, "Train only these, such as erm,ifm")->delimiter(',');
  CLI::Option* jobs = command.add_option("--jobs", reproduce->jobs, "Share the runs among so many jobs of an array")
                          ->check(CLI::Range(1, 1'000'000));
  jobs->needs(command.add_option("--job", reproduce->job, "This one's number, from 0")
                  ->check(CLI::Range(0, 1'000'000))
                  ->needs(jobs));
  command.add_option("--format", reproduce->format, "What to print")
      ->check(CLI::IsMember({"text", "markdown", "json"}))
      ->capture_default_str();
  add_settings(command, reproduce->settings, [](const SettingInfo& info) {
    return chooses_hardware(info) || is_among(info, {"mnist", "textures", "textures-per-class", "checkpoint-seconds",
                                                     "steps", "batch", "data", "cache"});
  });
  command.get_option("--data")->description("For --table photographs: the folder that scripts/get-data has filled");
  command.callback([=] { reproduce->run(); });
}

void add_bench(CLI::App& app) {
  const auto bench = std::make_shared<BenchCommand>();
  CLI::App& command = *app.add_subcommand("bench", "Time whole steps and single kernels or, with --data, loading");
  command.add_option("--workload", bench->workloads, "What to time; by default, those on cnn4")
      ->delimiter(',')
      ->check(CLI::IsMember(workload_names(true)));
  command.add_flag("--kernels", bench->kernels, "Also time each kernel call");
  command.add_option("--kernel", bench->kernel, "Time only the calls whose name contains this")->type_name("TEXT");
  command.add_flag("!--no-ceilings", bench->ceilings, "Do not measure the machine's ceilings");
  command.add_flag("--json", bench->json, "Print JSON");
  add_settings(command, bench->settings, [](const SettingInfo& info) {
    return chooses_hardware(info) ||
           is_among(info, {"size", "fit", "crop", "flip", "split-seed", "class-in-name", "batch", "samples", "critic",
                           "width", "model", "objective", "data", "cache", "resident-mb"});
  });
  command.callback([=] { bench->run(); });
}

int report_error(const std::exception& error, int status) {
  tell(fmt::format("ifm: {}", error.what()));
  return status;
}

// Letters to add, drop or change.
int edit_distance(std::string_view from, std::string_view to) {
  std::vector<int> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::vector<int> next{row[0] + 1};
    for (std::size_t at = 0; at < to.size(); ++at) {
      next.push_back(std::min({row[at + 1] + 1, next[at] + 1, row[at] + (letter == to[at] ? 0 : 1)}));
    }
    row = next;
  }
  return row.back();
}

void require_command(CLI::App& app, const std::string& word) {
  Names names;
  for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
  if (word.starts_with('-') || std::ranges::count(names, word) > 0) return;
  // "evaluate" is nearest to "eval".
  const auto distance = [&](const std::string& name) {
    return word.starts_with(name) || name.starts_with(word) ? 0 : edit_distance(word, name);
  };
  fail<UsageError>("there is no command '{}'. Did you mean '{}'? ifm --help lists them", word,
                   std::ranges::min(names, {}, distance));
}

int run(int argc, char** argv) {
  CLI::App app("InfoFlow trains image classifiers that keep every useful cue, not only the easiest.", "ifm");
  app.set_version_flag("--version", "ifm " INFOFLOW_VERSION);
  add_train(app);
  add_eval(app);
  add_predict(app);
  add_probe(app);
  add_repair(app);
  add_report(app);
  add_reproduce(app);
  add_bench(app);
  app.add_subcommand("info", "Show the build, and the device that would be used")->callback(print_info);
  app.require_subcommand(0, 1);
  app.footer(kExamples);
  if (argc > 1) require_command(app, argv[1]);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    return report_error(error, 2);
  }
  require<UsageError>(!app.get_subcommands().empty(), "name a command, such as train; ifm --help lists them");
  require(std::fflush(stdout) == 0, "cannot write to standard output");
  return 0;
}

int run_and_report(int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (const UsageError& error) {
    return report_error(error, 2);
  } catch (const std::bad_alloc&) {
    return report_error(
        std::runtime_error("the host has run out of memory: use a smaller model, image size or --resident-mb"), 1);
  } catch (const std::exception& error) {
    return report_error(error, 1);
  }
}

}  // namespace
}  // namespace infoflow

int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // a quota on file sizes is then an error like a full disk
  const int status = infoflow::run_and_report(argc, argv);
  infoflow::kernels::leave_ranks(status);
  return status;
}
