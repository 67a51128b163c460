# For 64-bit Arm Linux, from Debian on x86-64, with its arm64 packages. Tests run under qemu-user.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -cpu cortex-a72)
# A minimal build takes only fmt's headers, so the host's copy serves.
list(APPEND CMAKE_SYSTEM_PREFIX_PATH /usr/lib/x86_64-linux-gnu/cmake)
