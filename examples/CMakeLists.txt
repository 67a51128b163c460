find_package(CLI11 REQUIRED)

add_executable(cifar10 cifar10.cpp)
candor_configure(cifar10)
target_link_libraries(cifar10 PRIVATE candor::candor CLI11::CLI11)
