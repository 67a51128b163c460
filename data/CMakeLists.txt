candor_component(data USES core SOURCES
  atomic_file.cpp
  augment.cpp
  cifar10.cpp
  dataset.cpp
  generator.cpp
  idx.cpp
  input_file.cpp
  prefetch.cpp
  rows.cpp
  safetensors.cpp
  shuffle.cpp
  transforms.cpp)
target_link_libraries(candor_data PRIVATE ZLIB::ZLIB Threads::Threads
  $<BUILD_INTERFACE:Eigen3::Eigen> $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
