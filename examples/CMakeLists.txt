find_package(CLI11 REQUIRED)

add_executable(cifar10 cifar10.cpp)
candor_configure(cifar10)
target_link_libraries(cifar10 PRIVATE candor::candor CLI11::CLI11)

add_executable(transfer transfer.cpp)
candor_configure(transfer)
target_link_libraries(transfer PRIVATE candor::candor CLI11::CLI11)
