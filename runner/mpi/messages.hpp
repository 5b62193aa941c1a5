// The messages between the master, on rank 0, and the workers.
#pragma once

#include <string>

#include "runner/job/job.hpp"
#include "runner/scheduler/task.hpp"

namespace haarvest {

enum class Tag {
  // From the master.
  start,      ///< a JobBroadcast follows
  task,       ///< a Task
  interrupt,  ///< report partial results now
  shutdown,   ///< the exit status; the last message, which may also be the first
  // From a worker.
  report,        ///< a Report
  signalled,     ///< the name of a signal that it received
  shutdown_ack,  ///< the reply to `shutdown`
};

struct Message {
  int source;
  Tag tag;
  std::string body;
};

/// All that a worker needs, so that it reads no file.
struct JobBroadcast {
  Job job;
  std::string wisdom;
};

/// Instantiated for JobBroadcast, Task and Report.
template <class Content>
std::string encode(const Content& content);

template <class Content>
Content decode(const std::string& body);

}  // namespace haarvest
