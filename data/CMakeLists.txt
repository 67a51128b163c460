candor_component(data USES core SOURCES
  augment.cpp
  cifar10.cpp
  dataset.cpp
  generator.cpp
  idx.cpp
  input_file.cpp
  npy.cpp
  npy_header.cpp
  prefetch.cpp
  rows.cpp
  safetensors.cpp
  shuffle.cpp
  split.cpp
  transforms.cpp
  csv/categories.cpp
  csv/columns.cpp
  csv/file.cpp
  csv/layout.cpp
  csv/load.cpp
  csv/numbers.cpp
  csv/reader.cpp
  csv/splitter.cpp
  image/file.cpp
  image/folder.cpp
  image/jpeg.cpp
  image/listing.cpp
  image/pixels.cpp
  image/png.cpp)
target_link_libraries(candor_data PRIVATE ZLIB::ZLIB Threads::Threads
  $<BUILD_INTERFACE:Eigen3::Eigen> $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
target_link_libraries(candor_data PRIVATE JPEG::JPEG LibCSV::LibCSV OpenMP::OpenMP_CXX PNG::PNG
  Utf8proc::Utf8proc $<BUILD_INTERFACE:FastFloat::fast_float>)
