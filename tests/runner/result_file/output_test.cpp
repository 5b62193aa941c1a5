#include <sys/resource.h>

#include <atomic>
#include <fstream>

#include "runner/output/lock.hpp"
#include "tests/runner/result_file/fixture.hpp"

namespace haarvest {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::UnorderedElementsAre;

class OutputFile : public StorageTest {
 protected:
  static void write_text(const Output& output, const std::string& text) {
    output.replace([&](const fs::path& temporary) { std::ofstream(temporary) << text; });
  }

  /// Simulates a lock owner on another node.
  void write_remote_heartbeat(int count) const {
    fs::create_directories(lock / "afar");
    std::ofstream(lock / "afar/snapshot") << "half a snapshot";
    std::ofstream(lock / "afar/next") << count << " 1 4711 another-node\n";
    fs::rename(lock / "afar/next", lock / "afar/heartbeat");
  }

  fs::path path = directory / "out.h5";
  fs::path lock = directory / ".out.h5.haarvest-lock";
};

TEST_F(OutputFile, PreservesSymlinkAndTargetPermissions) {
  fs::create_symlink("real.h5", path);
  write_text(Output(path), "first");
  const fs::perms mode = fs::perms::owner_read | fs::perms::owner_write | fs::perms::group_write;
  fs::permissions(directory / "real.h5", mode);

  write_text(Output(path), "second");

  EXPECT_TRUE(fs::is_symlink(path));
  EXPECT_EQ(read_contents(directory / "real.h5"), "second");
  EXPECT_EQ(fs::status(path).permissions(), mode);
  EXPECT_THAT(list_files(), UnorderedElementsAre("out.h5", "real.h5"));
}

TEST_F(OutputFile, ThrowsOnInvalidPath) {
  EXPECT_THAT([&] { Output(directory / "absent/out.h5"); }, throws_invalid_input("No such file"));
  EXPECT_THAT([&] { Output(directory / "."); }, throws_invalid_input("not a regular file"));
  fs::create_symlink("out.h5", path);
  EXPECT_THAT([&] { Output{path}; }, throws_invalid_input("symbolic links"));
}

TEST_F(OutputFile, PreservesLastCheckpointOnFullDisk) {
  const Results results = make_results({"seed=1:1:50"});
  const Output output(path);
  write_results(results, output);
  const std::string before = read_contents(path);
  rlimit original_limit{};
  getrlimit(RLIMIT_FSIZE, &original_limit);

  for (rlim_t max_bytes = 100; max_bytes < before.size(); max_bytes += before.size() / 23) {
    const rlimit reduced_limit = {max_bytes, original_limit.rlim_max};
    setrlimit(RLIMIT_FSIZE, &reduced_limit);
    const auto save = [&] { write_results(results, output); };
    const bool reported = testing::Value(save, testing::ThrowsMessage<std::runtime_error>(
                                                   testing::HasSubstr("File too large; the last good")));
    setrlimit(RLIMIT_FSIZE, &original_limit);
    EXPECT_TRUE(reported) << max_bytes;
    EXPECT_TRUE(read_contents(path) == before);
  }

  write_results(results, output);
  EXPECT_TRUE(read_results(path).point_statistics == results.point_statistics);
}

TEST_F(OutputFile, ThrowsOnWriteAfterLosingLock) {
  const Output suspended(path);
  const auto lose_lock_while_writing = [&](const fs::path& temporary) {
    std::ofstream(temporary) << "old";
    fs::remove_all(lock);
    write_text(Output(path), "new");
  };

  EXPECT_THROW(suspended.replace(lose_lock_while_writing), OutputLost);
  EXPECT_THROW(write_text(suspended, "old"), OutputLost);
  EXPECT_EQ(read_contents(path), "new");
}

TEST_F(OutputFile, LockOfSuspendedLocalOwnerPersists) {
  const Lock suspended(lock, 1h);

  EXPECT_THROW(Lock(lock, 10ms), Lock::HeldError);
  EXPECT_FALSE(suspended.is_lost());
}

TEST_F(OutputFile, LockOfRunningRemoteOwnerPersists) {
  write_remote_heartbeat(1);
  const std::jthread owner([&](const std::stop_token& stop) {
    for (int count = 2; !stop.stop_requested(); std::this_thread::sleep_for(5ms))
      write_remote_heartbeat(count++);
  });

  EXPECT_THAT([&] { Lock{lock}; },
              testing::ThrowsMessage<Lock::HeldError>(testing::StrEq("process 4711 on another-node")));
}

TEST_F(OutputFile, StaleRemoteLockIsRemovedWithTemporaryFile) {
  write_remote_heartbeat(1);

  {
    const Lock successor(lock, 10ms);
  }

  EXPECT_THAT(list_files(), ElementsAre());
}

TEST_F(OutputFile, LockIsExclusiveUnderContention) {
  std::atomic<int> owner_count = 0;
  std::atomic<int> acquisition_count = 0;
  const auto contend = [&] {
    while (acquisition_count < 40) {
      try {
        const Lock acquired(lock, 200ms);
        EXPECT_EQ(++owner_count, 1);
        std::this_thread::sleep_for(1ms);
        EXPECT_FALSE(acquired.is_lost());
        --owner_count;
        ++acquisition_count;
      } catch (const Lock::HeldError&) {
        continue;
      }
    }
  };

  std::vector<std::jthread> contenders;
  contenders.reserve(6);
  for (int i = 0; i < 6; ++i) contenders.emplace_back(contend);
}

}  // namespace
}  // namespace haarvest
