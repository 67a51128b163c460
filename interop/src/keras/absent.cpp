#include "base/report.h"
#include "candor/keras.h"

namespace candor {

constexpr detail::OptionalPart keras_part{"CANDOR_HDF5", "libhdf5-dev and libzip-dev"};

Model load_keras(const std::string& /*path*/, const LoadOptions& /*options*/, Location where) {
  detail::reject_absent("load_keras", keras_part, where);
}

void load_keras_weights(const Model& /*model*/, const std::string& /*path*/, Location where) {
  detail::reject_absent("load_keras_weights", keras_part, where);
}

void save_keras(const Model& /*model*/, const std::string& /*path*/,
                const SaveKerasOptions& /*options*/, Location where) {
  detail::reject_absent("save_keras", keras_part, where);
}

}  // namespace candor
