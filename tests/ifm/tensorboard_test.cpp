// TensorBoard's own reader checks the format, in tests/peer/compare_tensorboard.py.
#include "ifm/run/tensorboard_log.h"
#include "tests/runs.h"

namespace infoflow {
namespace {

namespace fs = std::filesystem;

using Point = std::tuple<std::string, int, float>;

// As a crash, it leaves no checkpoint.
struct CrashAt final : Sink {
  int step = INT_MAX;

  void advanced(const Progress& progress) override { require(progress.step < step, "crashed"); }
};

class TensorBoard : public testing::Test, protected Runs {
 protected:
  void train_with_board(const std::string& name, int stop_at = INT_MAX, int crash_at = INT_MAX) {
    TensorBoardLog board(folder / name);
    StopAt stopper;
    stopper.step = stop_at;
    CrashAt crasher;
    crasher.step = crash_at;
    const Overrides flags{{"device", "cpu"}, {"method", "erm"}, {"batch", "8"},
                          {"width", "4"},    {"steps", "12"},   {"validations", "3"}};
    train({.chosen = flags, .folder = folder / name, .resume = true},
          {.sinks = {&board, &stopper, &crasher}, .wants_to_stop = [&] { return stopper.reached; }}, context);
  }

  std::vector<Point> points_in(const std::string& name) const {
    std::vector<Point> points;
    for (const auto& entry : fs::directory_iterator(folder / name)) {
      if (!entry.path().filename().string().starts_with(kEventsPrefix)) continue;
      for (const ScalarEvent& each : read_scalars(read_file(entry.path())))
        points.emplace_back(each.tag, each.step, each.value);
    }
    std::ranges::sort(points);
    return points;
  }
};

TEST_F(TensorBoard, ARunThatCrashedPastItsCheckpointShowsWhatAWholeOneDoes) {
  train_with_board("whole");
  EXPECT_THAT([&] { train_with_board("run", 4); }, fails_with("stopped and saved at step 4"));
  EXPECT_THAT([&] { train_with_board("run", INT_MAX, 10); }, fails_with("crashed"));
  append_to_file(folder / "run/events.out.tfevents.000002", "half of a record");
  train_with_board("run");
  EXPECT_EQ(points_in("run"), points_in("whole"));
  const auto tested = static_cast<float>(RunResult::read(folder / "run").named("last").test["digit"]);
  EXPECT_THAT(points_in("run"), testing::Contains(Point{"test/last/digit", 12, tested}));
}

TEST_F(TensorBoard, ALaterFigureOfOneStepReplacesTheEarlierAndOtherToolsFilesStay) {
  fs::copy(Path(INFOFLOW_FIXTURES) / "format-1", folder / "run");
  write_file(folder / "run/events.out.tfevents.1700000000.host", "theirs");
  TensorBoardLog board(folder / "run");
  board.tested({});
  const std::size_t logged = points_in("run").size();
  board.validated(999, {.figures = {{.name = "digit", .value = 0.25}, {.name = "texture", .value = NAN}}});
  board.validated(999, {.figures = {{.name = "digit", .value = 0.5}}});
  EXPECT_EQ(points_in("run").size(), logged + 1);
  EXPECT_THAT(points_in("run"), testing::Contains(Point{"validation/digit", 999, 0.5F}));
  EXPECT_EQ(file("run/events.out.tfevents.1700000000.host"), "theirs");

  fs::remove(folder / "run/events.out.tfevents.000002");
  fs::create_symlink("/dev/full", folder / "run/events.out.tfevents.000002");
  EXPECT_THAT([&] { board.validated(1000, {.loss = 1}); }, fails_with("No space left on device"));
}

TEST(EventFile, DamageAnywhereLosesThatRecordAndTheLaterOnes) {
  const std::string record = scalar_record({.tag = "train/loss", .step = 300, .value = 0.5F, .time = 1e9});
  const std::string file = record + record + record;
  ASSERT_EQ(read_scalars(file).size(), 3);
  for (std::size_t at = 0; at < file.size(); ++at) {
    std::string damaged = file;
    damaged[at] ^= 0x10;
    EXPECT_EQ(read_scalars(damaged).size(), at / record.size());
    EXPECT_EQ(read_scalars(file.substr(0, at)).size(), at / record.size());
  }
}

}  // namespace
}  // namespace infoflow
