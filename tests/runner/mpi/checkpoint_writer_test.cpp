#include "runner/mpi/checkpoint_writer.hpp"

#include <gtest/gtest.h>

#include <filesystem>

#include "runner/job_file/read_job.hpp"
#include "runner/process/clock.hpp"
#include "tests/support/temporary_directory.hpp"

namespace haarvest {
namespace {

namespace fs = std::filesystem;

using LowMemory = TemporaryDirectoryTest;

TEST_F(LowMemory, IsDetectedInAncestorControlGroup) {
  write_file("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable: 8000 kB\n");
  EXPECT_EQ(get_available_memory(directory), 8000 * 1024);

  write_file("proc/self/cgroup", "0::/job/step\n");
  write_file("sys/fs/cgroup/job/step/memory.max", "max\n");
  write_file("sys/fs/cgroup/job/memory.max", "5000000\n");
  write_file("sys/fs/cgroup/job/memory.stat", "anon 1000000\nfile 3900000\n");
  EXPECT_EQ(get_available_memory(directory), 4000000);

  write_file("proc/self/cgroup", "3:cpuset:/other\n2:memory:/job/step\n");
  write_file("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "3000000\n");
  write_file("sys/fs/cgroup/memory/job/memory.stat", "rss 0\ntotal_rss 2500000\n");
  EXPECT_EQ(get_available_memory(directory), 500000);
}

TEST_F(LowMemory, TriggersEarlyCheckpoint) {
  const Results results = make_empty_results(
      read_job(JobSource{.overrides = {"matrix=wbes", "prior=bpsk", "inputs=8", "beta=1", "snr_db=3"}}));
  const Output output(directory / "job.h5");
  double available_bytes = 1e9;
  CheckpointWriter checkpoint_writer(results, output, 60, [&] { return available_bytes; });
  const double start = get_wall_seconds();

  checkpoint_writer.save_if_due(start);
  EXPECT_FALSE(fs::exists(directory / "job.h5"));
  available_bytes = 1e8;
  checkpoint_writer.save_if_due(start + 1);
  EXPECT_TRUE(fs::exists(directory / "job.h5"));
}

}  // namespace
}  // namespace haarvest
