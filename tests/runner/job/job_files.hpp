// A fixture that writes job files and their inputs into a temporary directory.
#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "runner/job_file/read_job.hpp"
#include "tests/support/temporary_directory.hpp"

namespace haarvest {

class JobFiles : public TemporaryDirectoryTest {
 protected:
  /// A valid job of five lines.
  static constexpr const char* basic_job =
      "matrix = 'wbes'\nprior = 'bpsk'\ninputs = 64\nbeta = 1.25\nsnr_db = 6\n";

  Job read(const std::string& text, const std::vector<std::string>& overrides = {}) const {
    return read_job({.file = write_file("job.toml", text), .overrides = overrides});
  }

  std::string get_error_message(const std::string& text,
                                const std::vector<std::string>& overrides = {}) const {
    try {
      read(text, overrides);
    } catch (const InvalidInput& error) {
      return error.what();
    }
    return "accepted";
  }
};

}  // namespace haarvest
