#include "runner/mpi/messages.hpp"

#include <array>
#include <boost/archive/binary_iarchive.hpp>
#include <boost/archive/binary_oarchive.hpp>
#include <boost/serialization/map.hpp>
#include <boost/serialization/string.hpp>
#include <boost/serialization/vector.hpp>
#include <sstream>

// Vectors of these can be long, so they are copied bitwise. All ranks run the same program.
BOOST_IS_BITWISE_SERIALIZABLE(haarvest::IterationTotals)
BOOST_IS_BITWISE_SERIALIZABLE(haarvest::TrialRecord)
BOOST_IS_BITWISE_SERIALIZABLE(haarvest::WorstTrial)
BOOST_IS_BITWISE_SERIALIZABLE(haarvest::Block)

// Each function both saves and loads.
namespace boost::serialization {

template <class Archive>
void serialize(Archive& archive, haarvest::Value& value, unsigned /*version*/) {
  std::size_t type_index = value.index();
  archive & type_index;
  if (type_index != value.index())
    value = std::array<haarvest::Value, 3>{std::int64_t{0}, 0.0, ""}.at(type_index);
  std::visit([&](auto& alternative) { archive & alternative; }, value);
}

template <class Archive>
void serialize(Archive& archive, std::shared_ptr<const haarvest::Array>& array, unsigned /*version*/) {
  const auto transfer = [&](auto& contents) { archive & contents.shape & contents.values & contents.field; };
  if constexpr (Archive::is_loading::value) {
    const auto loaded = std::make_shared<haarvest::Array>();
    transfer(*loaded);
    array = loaded;
  } else {
    transfer(*array);
  }
}

void serialize(auto& archive, haarvest::Axis& axis, unsigned /*version*/) {
  archive & axis.key & axis.values;
}

void serialize(auto& archive, haarvest::JobBroadcast& broadcast, unsigned /*version*/) {
  haarvest::Job& job = broadcast.job;
  archive & broadcast.wisdom & job.axes & job.fixed.values & job.fixed.arrays;
}

void serialize(auto& archive, haarvest::Task& task, unsigned /*version*/) {
  archive & task.id & task.max_seconds & task.blocks;
  if (task.is_theory()) archive & task.theory;
}

void serialize(auto& archive, haarvest::CompensatedSum& sum, unsigned /*version*/) {
  archive & sum.high & sum.low;
}

void serialize(auto& archive, haarvest::DiagnosticSum& finding, unsigned /*version*/) {
  archive & finding.name & finding.sum & finding.trials;
}

void serialize(auto& archive, haarvest::BlockResult& block, unsigned /*version*/) {
  haarvest::TrialStatistics& statistics = block.statistics;
  haarvest::TrialStatistics::for_each_scalar(
      [&](auto /*name*/, auto member, auto /*adds*/) { archive & statistics.*member; });
  archive & statistics.trace & statistics.mse_histogram.bins & statistics.worst_trials &
      statistics.diagnostics & statistics.trial_records;
  archive & block.setup_seconds;
}

void serialize(auto& archive, haarvest::Report& report, unsigned /*version*/) {
  archive & report.task & report.seconds & report.failure & report.invalid_input;
  archive & report.blocks & report.theory;
}

}  // namespace boost::serialization

namespace haarvest {

constexpr unsigned archive_flags = boost::archive::no_header | boost::archive::no_codecvt;

template <class Content>
std::string encode(const Content& content) {
  std::stringbuf buffer;
  boost::archive::binary_oarchive(buffer, archive_flags) << content;
  return std::move(buffer).str();
}

template <class Content>
Content decode(const std::string& body) {
  std::stringbuf buffer(body, std::ios::in);
  Content content;
  boost::archive::binary_iarchive(buffer, archive_flags) >> content;
  return content;
}

template std::string encode(const JobBroadcast&);
template std::string encode(const Task&);
template std::string encode(const Report&);
template JobBroadcast decode(const std::string&);
template Task decode(const std::string&);
template Report decode(const std::string&);

}  // namespace haarvest
