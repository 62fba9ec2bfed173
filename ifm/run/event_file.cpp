#include "ifm/run/event_file.h"

#include <isa-l/crc.h>

#include <bit>
#include <cstring>
#include <nlohmann/json.hpp>
#include <protozero/pbf_builder.hpp>
#include <protozero/pbf_message.hpp>
#include <sstream>

#include "engine/error.h"
#include "ifm/run/config_file.h"
#include "ifm/run/folder.h"
#include "ifm/training/catalogue.h"

namespace infoflow {
namespace {

static_assert(std::endian::native == std::endian::little, "a record has its length and checksums in this order");

// The fields of TensorBoard's messages that are used.
enum class Event : unsigned { wall_time = 1, step = 2, file_version = 3, summary = 5, session_log = 7 };
enum class SessionLog : unsigned { status = 1 };
enum class Summary : unsigned { value = 1 };
enum class SummaryValue : unsigned { tag = 1, simple_value = 2, tensor = 8, metadata = 9 };
enum class SummaryMetadata : unsigned { plugin_data = 1 };
enum class PluginData : unsigned { plugin_name = 1, content = 2 };
enum class TensorProto : unsigned { dtype = 1, string_val = 8 };
enum class HParamsPluginData : unsigned { session_start_info = 3 };
enum class SessionStartInfo : unsigned { hparams = 1, start_time_secs = 5 };
enum class MapEntry : unsigned { key = 1, value = 2 };
enum class AnyValue : unsigned { number = 2, text = 3, flag = 4 };
constexpr int kSessionStart = 1;
constexpr int kStringTensor = 7;

template <class Fields>
using Message = protozero::pbf_builder<Fields>;

template <class Number>
std::string bytes_of(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof(number)};
}

// Followed by their CRC-32C, masked as TensorFlow does it.
std::string checked(std::string bytes) {
  const std::uint32_t crc =
      ~crc32_iscsi(reinterpret_cast<unsigned char*>(bytes.data()), static_cast<int>(bytes.size()), ~0U);
  return bytes + bytes_of(std::rotr(crc, 15) + 0xa282ead8U);
}

std::string record_of(const std::string& event) {
  return checked(bytes_of(std::uint64_t{event.size()})) + checked(event);
}

std::string event_record(double time, int step, const std::function<void(Message<Event>&)>& fill) {
  std::string bytes;
  Message<Event> event(bytes);
  event.add_double(Event::wall_time, time);
  event.add_int64(Event::step, step);
  fill(event);
  return record_of(bytes);
}

struct Note {
  std::string tag, plugin, for_plugin, text;
};

std::string note_record(const Note& note, double time) {
  return event_record(time, 0, [&](Message<Event>& event) {
    Message<Summary> summary(event, Event::summary);
    Message<SummaryValue> value(summary, Summary::value);
    value.add_string(SummaryValue::tag, note.tag);
    {
      Message<TensorProto> tensor(value, SummaryValue::tensor);
      tensor.add_enum(TensorProto::dtype, kStringTensor);
      tensor.add_bytes(TensorProto::string_val, note.text);
    }
    Message<SummaryMetadata> metadata(value, SummaryValue::metadata);
    Message<PluginData> plugin(metadata, SummaryMetadata::plugin_data);
    plugin.add_string(PluginData::plugin_name, note.plugin);
    plugin.add_bytes(PluginData::content, note.for_plugin);
  });
}

// TensorBoard reads text as Markdown, and shows an indented block as it is.
std::string as_code_block(const std::string& text) {
  std::string block;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) block += fmt::format("    {}\n", line);
  return block;
}

// A protobuf string that is not UTF-8 is an error, and a path may be any bytes.
std::string as_utf8(const std::string& text) { return Json::parse(json_text(text)); }

std::string hyperparameters(const Settings& settings, double time) {
  std::string bytes;
  Message<HParamsPluginData> data(bytes);
  Message<SessionStartInfo> start(data, HParamsPluginData::session_start_info);
  start.add_double(SessionStartInfo::start_time_secs, time);
  for (const auto& [name, entry] : settings.entries) {
    Message<MapEntry> pair(start, SessionStartInfo::hparams);
    pair.add_string(MapEntry::key, name);
    Message<AnyValue> any(pair, MapEntry::value);
    std::visit(
        [&any, &text = entry.text]<class Kind>(const Kind& value) {
          if constexpr (std::is_same_v<Kind, bool>) {
            any.add_bool(AnyValue::flag, value);
          } else if constexpr (std::is_arithmetic_v<Kind>) {
            any.add_double(AnyValue::number, value);
          } else {
            any.add_string(AnyValue::text, as_utf8(text));
          }
        },
        setting_named(name).parse(entry.text));
  }
  start.commit();
  return bytes;
}

// It has no tag unless the event is a scalar.
ScalarEvent scalar_in(const std::string& bytes) {
  ScalarEvent scalar;
  protozero::pbf_message<Event> event(bytes);
  if (event.next(Event::wall_time, protozero::pbf_wire_type::fixed64)) scalar.time = event.get_double();
  if (event.next(Event::step, protozero::pbf_wire_type::varint)) scalar.step = static_cast<int>(event.get_int64());
  if (!event.next(Event::summary, protozero::pbf_wire_type::length_delimited)) return {};
  protozero::pbf_message<Summary> summary(event.get_view());
  if (!summary.next(Summary::value, protozero::pbf_wire_type::length_delimited)) return {};
  protozero::pbf_message<SummaryValue> value(summary.get_view());
  if (value.next(SummaryValue::tag, protozero::pbf_wire_type::length_delimited)) scalar.tag = value.get_string();
  if (!value.next(SummaryValue::simple_value, protozero::pbf_wire_type::fixed32)) return {};
  scalar.value = value.get_float();
  return scalar;
}

}  // namespace

std::string opening_records(const Settings& settings, double time) {
  const auto version = [](Message<Event>& event) { event.add_string(Event::file_version, "brain.Event:2"); };
  const auto start = [](Message<Event>& event) {
    Message<SessionLog>(event, Event::session_log).add_enum(SessionLog::status, kSessionStart);
  };
  const Note text{.tag = "settings", .plugin = "text", .text = as_code_block(settings_text(settings))};
  const Note table{
      .tag = "_hparams_/session_start_info", .plugin = "hparams", .for_plugin = hyperparameters(settings, time)};
  return event_record(time, 0, version) + event_record(time, 0, start) + note_record(text, time) +
         note_record(table, time);
}

std::string scalar_record(const ScalarEvent& scalar) {
  return event_record(scalar.time, scalar.step, [&](Message<Event>& event) {
    Message<Summary> summary(event, Event::summary);
    Message<SummaryValue> value(summary, Summary::value);
    value.add_string(SummaryValue::tag, scalar.tag);
    value.add_float(SummaryValue::simple_value, scalar.value);
  });
}

std::vector<ScalarEvent> read_scalars(std::string_view file) {
  constexpr std::size_t kHeader = sizeof(std::uint64_t) + sizeof(std::uint32_t);
  std::vector<ScalarEvent> scalars;
  while (file.size() >= kHeader) {
    std::uint64_t length = 0;
    memcpy(&length, file.data(), sizeof(length));
    const std::string event(file.substr(kHeader, length));
    const std::string sound = record_of(event);
    if (!file.starts_with(sound)) break;
    file.remove_prefix(sound.size());
    ScalarEvent scalar = scalar_in(event);
    if (!scalar.tag.empty()) scalars.push_back(std::move(scalar));
  }
  return scalars;
}

}  // namespace infoflow
