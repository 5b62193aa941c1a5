// A test fixture with its own empty temporary directory.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

namespace haarvest {

class TemporaryDirectoryTest : public ::testing::Test {
 protected:
  TemporaryDirectoryTest() {
    std::string pattern = std::filesystem::temp_directory_path() / "haarvest-XXXXXX";
    directory = mkdtemp(pattern.data());
  }
  ~TemporaryDirectoryTest() override { std::filesystem::remove_all(directory); }

  /// Returns the file's path.
  std::filesystem::path write_file(const std::filesystem::path& name, const std::string& contents) const {
    std::filesystem::create_directories((directory / name).parent_path());
    std::ofstream(directory / name, std::ios::binary) << contents;
    return directory / name;
  }

  std::filesystem::path directory;
};

}  // namespace haarvest
