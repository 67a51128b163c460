candor_component(data USES core SOURCES
  augment.cpp
  cifar10.cpp
  dataset.cpp
  idx.cpp
  input_file.cpp
  prefetch.cpp
  rows.cpp
  shuffle.cpp
  transforms.cpp)
target_link_libraries(candor_data PRIVATE ZLIB::ZLIB Threads::Threads)
