#include "runner/result_file/user_metadata.hpp"

#include <set>

#include "runner/hdf5/checked.hpp"
#include "runner/result_file/variables.hpp"

namespace haarvest {
namespace {

using hdf5::check;
using hdf5::Handle;
using Names = std::set<std::string>;

/// These refer to other objects or depend on the values, so they are valid only in their own file.
const Names netcdf_attributes = {
    "DIMENSION_LIST", "REFERENCE_LIST",      "CLASS",        "NAME", "_FillValue",
    "_Netcdf4Dimid",  "_Netcdf4Coordinates", "_NCProperties"};

void ignore_hdf5_errors(const auto& action) {
  try {
    action();
  } catch (const hdf5::Error&) {
    return;
  }
}

herr_t collect_name(hid_t /*owner*/, const char* name, const auto* /*info*/, void* names) {
  static_cast<std::vector<std::string>*>(names)->emplace_back(name);
  return 0;
}

std::vector<std::string> list_attributes(hid_t object) {
  std::vector<std::string> names;
  check(H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_INC, nullptr, collect_name, &names));
  return names;
}

std::vector<std::string> list_members(hid_t group) {
  std::vector<std::string> names;
  check(H5Literate(group, H5_INDEX_NAME, H5_ITER_INC, nullptr, collect_name, &names));
  return names;
}

void copy_attribute(hid_t from, hid_t to, const std::string& name) {
  const Handle source(H5Aopen(from, name.c_str(), H5P_DEFAULT));
  const Handle type(H5Tcopy(Handle(H5Aget_type(source))));
  const Handle space(H5Aget_space(source));
  if (check(H5Tdetect_class(type, H5T_REFERENCE)) > 0) return;
  const auto count = static_cast<std::size_t>(check(H5Sget_simple_extent_npoints(space)));
  std::vector<char> buffer(count * H5Tget_size(type));
  if (count > 0) check(H5Aread(source, type, buffer.data()));
  const Handle copy(H5Acreate2(to, name.c_str(), type, space, H5P_DEFAULT, H5P_DEFAULT));
  if (count == 0) return;
  check(H5Awrite(copy, type, buffer.data()));
  H5Dvlen_reclaim(type, space, H5P_DEFAULT, buffer.data());
}

void copy_attributes(hid_t from, hid_t to, const Names& excluded) {
  for (const std::string& name : list_attributes(from)) {
    if (netcdf_attributes.contains(name) || excluded.contains(name)) continue;
    if (check(H5Aexists(to, name.c_str())) == 0) ignore_hdf5_errors([&] { copy_attribute(from, to, name); });
  }
}

/// The copy is detached from the dimension scales, which may have changed.
void copy_member(hid_t from, hid_t to, const std::string& name) {
  const Handle options(H5Pcreate(H5P_OBJECT_COPY));
  check(H5Pset_copy_object(options, H5O_COPY_WITHOUT_ATTR_FLAG));
  check(H5Ocopy(from, name.c_str(), to, name.c_str(), options, H5P_DEFAULT));
}

void copy_user_objects(hid_t from, hid_t to, const Names& axes, const Names& reserved_attributes,
                       bool is_user_group) {
  copy_attributes(from, to, reserved_attributes);
  if (H5Iget_type(from) != H5I_GROUP || H5Iget_type(to) != H5I_GROUP) return;
  for (const std::string& name : list_members(from)) {
    if (name == "state" && !is_user_group) continue;
    ignore_hdf5_errors([&] {
      const bool is_user_object = is_user_group || !(axes.contains(name) || is_reserved_name(name));
      if (is_user_object && !hdf5::contains(to, name)) copy_member(from, to, name);
      if (!hdf5::contains(to, name)) return;
      const Names reserved = name == "curves" && !is_user_object ? Names{"axis", "coordinates"} : Names{};
      copy_user_objects(hdf5::open(from, name), hdf5::open(to, name), axes, reserved, is_user_object);
    });
  }
}

}  // namespace

void copy_user_metadata(const std::filesystem::path& path, hid_t file) {
  ignore_hdf5_errors([&] {
    const Handle source = hdf5::open_file(path);
    const Handle job = hdf5::open(source, "state/job");
    const std::vector<std::string> axes = read_checked<std::string>(job, "axes");
    const std::vector<std::string> fixed = read_checked<std::string>(job, "fixed");
    // Built-in attributes that the source file may have although the new one lacks them.
    Names reserved = {"overrides", "pooled_seeds", "mpi_library"};
    reserved.insert(fixed.begin(), fixed.end());
    copy_user_objects(hdf5::open(source, "/"), hdf5::open(file, "/"), {axes.begin(), axes.end()}, reserved,
                      false);
  });
}

}  // namespace haarvest
