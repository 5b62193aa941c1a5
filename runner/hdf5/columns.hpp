// Columnar storage of records: one dataset per field. ColumnWriter and ColumnReader have the same interface,
// so that one function describes both directions.
//
// A path of member pointers selects a field, as in (statistics, &TrialStatistics::trace,
// &IterationTotals::bit_errors). Lists along the path are flattened, so a column concatenates their entries.
#pragma once

#include <cstdint>
#include <format>
#include <string>
#include <type_traits>
#include <vector>

#include "haarvest/numeric/types.hpp"
#include "runner/hdf5/checked.hpp"

namespace haarvest {
namespace columns {

template <class T>
concept ListLike = requires(T list) { list.size(); } && !std::is_same_v<std::remove_const_t<T>, std::string>;
template <class T>
concept OptionalLike = requires(T optional) { optional.has_value(); };

/// Calls `visit` on each object that the path selects.
void walk(auto& object, const auto& visit) { visit(object); }

template <class Object>
void walk(Object& object, const auto& visit, auto member, auto... remaining_path) {
  if constexpr (ListLike<Object>) {
    for (auto& entry : object) walk(entry, visit, member, remaining_path...);
  } else if constexpr (OptionalLike<Object>) {
    if (object) walk(*object, visit, member, remaining_path...);
  } else {
    walk(object.*member, visit, remaining_path...);
  }
}

/// Calls `visit` on each scalar or string. The path may end at a list of them.
void walk_values(auto& records, const auto& visit, auto... path) {
  const auto visit_field = [&]<class Field>(Field& field) {
    if constexpr (ListLike<Field>) {
      for (auto& value : field) visit(value);
    } else {
      visit(field);
    }
  };
  walk(records, visit_field, path...);
}

/// The type of the values that walk_values visits.
template <class Object, class... Path>
struct ValueAt {
  using Type = Object;
};
template <ListLike Object>
struct ValueAt<Object> : ValueAt<typename Object::value_type> {};
template <class Object, class Field, class Owner, class... Rest>
struct ValueAt<Object, Field Owner::*, Rest...> : ValueAt<Field, Rest...> {};

/// The type in which a column stores values of type T.
template <class T>
using Stored = std::conditional_t<std::is_integral_v<T>, std::int64_t, T>;

}  // namespace columns

class ColumnWriter {
 public:
  ColumnWriter(hid_t parent, const std::string& name) : group_(hdf5::create_group(parent, name)) {}

  /// The path must select integers, doubles or strings.
  template <class Records, class... Path>
  void transfer_values(const std::string& name, const Records& records, Path... path) {
    using T = typename columns::ValueAt<Records, Path...>::Type;
    std::size_t count = 0;
    columns::walk_values(records, [&](const auto& /*value*/) { ++count; }, path...);
    std::vector<columns::Stored<T>> column;
    column.reserve(count);
    columns::walk_values(records, [&](const T& value) { column.emplace_back(value); }, path...);
    write_checked(group_, name, column);
  }

  /// The lengths of the lists that the path selects. Call it before transferring their entries.
  void transfer_lengths(const std::string& name, const auto& records, auto... path) {
    std::vector<std::int64_t> column;
    columns::walk(records, [&](const auto& list) { column.push_back(std::ssize(list)); }, path...);
    write_checked(group_, name, column);
  }

  /// 1 for each record that has a value, else 0.
  void transfer_presence(const std::string& name, const auto& records) {
    std::vector<std::int64_t> column;
    column.reserve(records.size());
    for (const auto& record : records) column.push_back(record ? 1 : 0);
    write_checked(group_, name, column);
  }

 private:
  hdf5::Handle group_;
};

/// `records` must already have the stored size. A missing column reads as NaN if it holds doubles, and
/// otherwise as zeros or empty strings.
class ColumnReader {
 public:
  ColumnReader(hid_t parent, const std::string& name) : group_(hdf5::open(parent, name)) {}

  template <class Records, class... Path>
  void transfer_values(const std::string& name, Records& records, Path... path) {
    using T = typename columns::ValueAt<Records, Path...>::Type;
    read_column<columns::Stored<T>>(name, [&](const auto& next) {
      columns::walk_values(records, [&](T& value) { value = static_cast<T>(next()); }, path...);
    });
  }

  void transfer_lengths(const std::string& name, auto& records, auto... path) {
    read_column<std::int64_t>(name, [&](const auto& next) {
      columns::walk(records, [&](auto& list) { list.resize(static_cast<std::size_t>(next())); }, path...);
    });
  }

  void transfer_presence(const std::string& name, auto& records) {
    read_column<std::int64_t>(name, [&](const auto& next) {
      for (auto& record : records) {
        if (next() == 1) record.emplace();
      }
    });
  }

 private:
  /// `read_values(next)` must call `next()` once for each value of the column.
  template <class T>
  void read_column(const std::string& name, const auto& read_values) {
    const bool exists = has_checked(group_, name);
    const std::vector<T> column = exists ? read_checked<T>(group_, name) : std::vector<T>();
    T missing{};
    if constexpr (std::is_same_v<T, double>) missing = quiet_nan;
    std::size_t read_count = 0;
    read_values(
        [&]() -> const T& { return read_count++ < column.size() ? column[read_count - 1] : missing; });
    if (exists && read_count != column.size()) {
      throw hdf5::Error(
          std::format("dataset \"{}\" has {} elements; expected {}", name, column.size(), read_count));
    }
  }

  hdf5::Handle group_;
};

}  // namespace haarvest
