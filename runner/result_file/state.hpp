// The group `state` of a result file: an exact serialisation of Results. See docs/file_format.md.
//
// Files of every earlier format must stay readable. Add datasets freely, but never redefine a name.
#pragma once

#include "runner/hdf5/hdf5.hpp"
#include "runner/result_file/results.hpp"

namespace haarvest {

void write_state(hid_t group, const Results& results);
Results read_state(hid_t group, Traces traces);

void write_job_state(hid_t group, const Job& job);
Job read_job_state(hid_t group);

}  // namespace haarvest
