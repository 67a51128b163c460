#pragma once

#include <string>

#include "candor/dataset.h"

// Each reads plain and gzipped files alike, with or without ".gz" after the name. A file that is
// missing, short, long or damaged is an error that names it. Paths are UTF-8. Except on Windows, a
// std::filesystem::path converts to these strings by itself, and its header is slow to compile.

namespace candor {

/// Images as uint8 (count, height, width, channels) in `x`, and int32 labels (count) in `y`.
struct LabelledImages {
  Batch train;
  Batch test;
};

/// Reads CIFAR-10's binary version: data_batch_1.bin to data_batch_5.bin, and test_batch.bin.
LabelledImages load_cifar10(const std::string& folder, Location where = Location::current());

/// Reads the four IDX files of MNIST or Fashion-MNIST, such as train-images-idx3-ubyte.
LabelledImages load_mnist(const std::string& folder, Location where = Location::current());

/// Reads one IDX file of up to 2^32 values. Unsigned bytes give uint8, other integers int32, and
/// floating-point values float32.
Tensor load_idx(const std::string& file, Location where = Location::current());

struct NpyOptions {
  bool keep_dtype = false;  ///< Whether float64, float16 and int64 stay as they are.
};

/// Reads an array that numpy.save wrote, of up to 2^40 values. Booleans and unsigned bytes keep
/// their type. By default, other integers give int32, and floating-point values float32.
Tensor load_npy(const std::string& file, Location where = Location::current());
Tensor load_npy(const std::string& file, const NpyOptions& options,
                Location where = Location::current());

}  // namespace candor
