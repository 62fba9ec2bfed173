#include "ifm/training/repair.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "ifm/analysis/evaluation.h"
#include "ifm/analysis/field_fit.h"
#include "ifm/data/pictures.h"
#include "ifm/run/config_file.h"
#include "ifm/run/data_file.h"
#include "ifm/run/model_file.h"
#include "ifm/training/catalogue.h"
#include "ifm/training/plan.h"

namespace infoflow {
namespace {

constexpr const char* kBefore = "before";

// As a plain head on the old weights, frozen.
Settings as_head_only(Settings settings, const Path& weights) {
  require<UsageError>(!model_traits(settings[kModel]).is_bijective, "{} has no linear head to refit", settings[kModel]);
  for (auto& [name, entry] : settings.entries) {
    if (entry.origin == Origin::typed) entry.origin = Origin::stored;
  }
  settings.type({{"method", "erm"}, {"init", weights}, {"freeze", "all"}, {"solver", "lbfgs"}});
  return effective(settings);
}

std::unique_ptr<Dataset> open_if_there(const StoredRun& run, const char* otherwise, DataContext& context) {
  try {
    return run.open_own_data(context);
  } catch (const std::runtime_error& error) {
    context.watch.say(fmt::format("{}: {}", otherwise, error.what()));
    return nullptr;
  }
}

struct Labelled {
  Embedded rows;
  int unseen = 0;  // by the old run; these come first
};

// Each picture once, or a copy would vouch for its original. A validation part has labels too, and selects nothing.
Labelled labelled_images(Inference& field, const std::vector<Identity>& seen_by_run) {
  Pictures seen;
  for (const Identity& identity : seen_by_run) seen.add(identity);
  Pictures taken;
  Labelled all;
  for (const bool wants_seen : {false, true}) {
    for (const Part part : {Part::train, Part::validation}) {
      const Embedded& rows = field.embed({.part = part});
      all.rows.features.columns = rows.features.columns;
      for (int id = 0; id < std::ssize(rows.examples); ++id) {
        const Example& example = rows.examples[id];
        if (seen.has(example.identity) != wants_seen || taken.has(example.identity)) continue;
        taken.add(example.identity);
        all.rows.examples.push_back(example);
        std::ranges::copy(rows.features.row(id), std::back_inserter(all.rows.features.values));
        all.unseen += wants_seen ? 0 : 1;
      }
    }
  }
  return all;
}

void require_every_class(const Embedded& field, const Schema& schema) {
  const std::vector<int> labels = field.labels();
  const std::set<int> present(labels.begin(), labels.end());
  for (int label = 0; label < schema.classes(); ++label) {
    require(present.contains(label), "the field has no image of the class '{}', and the old training images are gone",
            schema.label.values[label]);
  }
}

Scores scores_of(const std::vector<int>& guesses, const Embedded& rows, const Dataset& data) {
  Tally tally(data);
  for (std::size_t row = 0; row < guesses.size(); ++row) tally.add(rows.examples[row], {.guess = guesses[row]});
  return tally.scores();
}

class Repair {
 public:
  Repair(const RepairRequest& request, DataContext& context)
      : request_(request),
        context_(context),
        in_field_(request.run, request.field),
        at_home_(request.run, machine_settings(request.field)),
        name_(request.weights.empty() ? at_home_.default_weights() : request.weights),
        settings_(as_head_only(in_field_.settings(), weights_path(request.run, name_))),
        provenance_(at_home_.provenance(context)),
        field_(open_dataset(in_field_.settings(), in_field_.target(), context,
                            {.purpose = Purpose::repair, .run = &provenance_})),
        network_(
            StoredRun(request.run, settings_, in_field_.target()).network(at_home_.read(name_), field_->schema())) {
    require(provenance_.trained.fingerprint != field_->info().fingerprint,
            "--data names the run's own images, and not the field's: use ifm probe --repair, or train --method dfr");
    std::ranges::for_each(field_->info().summary, context.watch.say);
    old_ = open_if_there(at_home_, "The old training images cannot be mixed in", context);
  }

  RepairResult run() {
    Inference inference(network_, *field_, settings_, context_.watch);
    const auto [labelled, unseen] = labelled_images(inference, provenance_.trained.seen);
    require(unseen > 1, "a repair needs two or more labelled images that the run has not seen, outside the test part");
    if (!old_) require_every_class(labelled, field_->schema());
    const Embedded old =
        old_ ? Inference(network_, *old_, settings_, context_.watch).embed({.part = Part::train}) : Embedded{};
    const FieldFit fitter(labelled, unseen, old, field_->schema().classes(), device(), context_.watch);
    const auto [head, share] = fitter.fit();
    context_.watch.say(fmt::format(
        "Refitted the head of {} on {} images, with {:.0f}% of the weight and a penalty of {}{}", name_,
        labelled.examples.size(), 100 * share, head.penalty, share < 1 ? ". The old images have the rest" : ""));

    const bool has_test = field_->size(Part::test) > 0;
    const Embedded& tested = has_test ? inference.embed({.part = Part::test}) : labelled;
    const LinearHead before{.weight = network_.head().weight.to_floats(), .bias = network_.head().bias.to_floats()};
    network_.set_head(head);
    RepairResult result{.in_field = describe_test(*field_)};
    if (!has_test) {
      result.in_field.data += ", by cross-validation";
      result.in_field.seen_left_out = static_cast<int>(labelled.examples.size()) - unseen;
      if (fitter.has_tiny_groups()) {
        context_.watch.say(
            "With so few images in each group, the cross-validated figures may be far off: give the field a test part");
      }
    }
    std::vector<int> old_guesses = before.guesses(tested.features, device());
    if (!has_test) old_guesses.resize(unseen);
    const std::vector<int> guesses = has_test ? head.guesses(tested.features, device()) : fitter.held_out_guesses();
    result.in_field.weights = {{.name = kLastWeights, .test = scores_of(guesses, tested, *field_)},
                               {.name = kBefore, .test = scores_of(old_guesses, tested, *field_)}};
    result.stored = store(has_test || !old_, result.in_field);
    if (has_test) result.in_field.weights[0] = result.stored.weights[0];
    return result;
  }

 private:
  static Overrides machine_settings(Overrides flags) {
    std::erase_if(flags, [](const auto& flag) { return setting_named(flag.first).role != Role::machine; });
    return flags;
  }
  Device device() const { return in_field_.target().device; }

  // The new run's own data is whichever has test images. It has seen all that the old one has, and the field's.
  RunResult store(bool field_is_own, RunResult in_field) const {
    const Dataset& own = field_is_own ? *field_ : *old_;
    Settings settings = field_is_own ? settings_ : as_head_only(at_home_.settings(), settings_[kInit]);
    settle(settings, own);
    DataRecord record{.fingerprint = own.info().fingerprint,
                      .rules = field_is_own ? Provenance().rules : provenance_.rules,
                      .left_out = own.info().left_out,
                      .seen = provenance_.trained.seen,
                      .unrecorded = provenance_.trained.unrecorded};
    std::ranges::copy(field_->info().seen, std::back_inserter(record.seen));
    const Path& out = request_.out;
    write_weights(out, kLastWeights, {}, {.tensors = export_tensors(network_.weights())});
    write_model_file(out, settings[kModel], field_->schema());
    write_data_file(out, record);
    write_file(out / kConfigFile, to_toml(settings));

    in_field.weights.resize(1);
    const StoredRun repaired(out, settings, in_field_.target());
    // The old test part may have held the field's images, so it is read again.
    const std::unique_ptr<Dataset> reread =
        field_is_own ? nullptr
                     : open_if_there(repaired, "The old test images cannot stand in for the field's", context_);
    const Dataset& data = reread ? *reread : *field_;
    RunResult result = data.size(Part::test) > 0 ? evaluate(repaired, data, context_.watch) : in_field;
    result.write(out);
    return result;
  }

  const RepairRequest& request_;
  DataContext& context_;
  StoredRun in_field_, at_home_;
  std::string name_;  // of the old weights
  Settings settings_;
  Provenance provenance_;
  std::unique_ptr<Dataset> field_, old_;
  Network network_;
};

}  // namespace

RepairResult repair(const RepairRequest& request, DataContext& context) {
  require(!is_run(request.out), "{} already holds a run: choose another --out", request.out.string());
  const RunLock lock(request.out, false);
  return Repair(request, context).run();
}

}  // namespace infoflow
