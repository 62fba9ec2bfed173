// The command line. Exit status: 0 done, 1 failed, 2 wrong usage.
#include <algorithm>
#include <csignal>
#include <numeric>

#include "apps/arguments/arguments.h"
#include "apps/commands.h"
#include "apps/terminal.h"
#include "apps/text.h"
#include "engine/error.h"
#include "kernels/ranks.h"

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
#define SUBCOMMAND(add) add(app);
#include "apps/arguments/subcommands.def"
#undef SUBCOMMAND
  app.add_subcommand("info", "Show the build, and the device that would be used")->callback(print_info);
  app.require_subcommand(0, 1);
  app.footer(kExamples);
  if (argc > 1) require_command(app, argv[1]);
  try {
    const Names words = with_switches_spelled_out({argv + 1, argv + argc});
    app.parse(Names(words.rbegin(), words.rend()));  // CLI11 takes them from the back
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
