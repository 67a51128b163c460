#include "base/report.h"
#include "candor/npz.h"

namespace candor {

Record<Tensor> load_npz(const std::string& /*file*/, const NpyOptions& /*options*/,
                        Location where) {
  detail::reject_absent("load_npz", {"CANDOR_HDF5", "libhdf5-dev and libzip-dev"}, where);
}

}  // namespace candor
