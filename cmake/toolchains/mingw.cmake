# For Windows on x86-64, from Debian, with MinGW-w64. Tests run under Wine.

set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(CMAKE_C_COMPILER x86_64-w64-mingw32-gcc-posix)
set(CMAKE_CXX_COMPILER x86_64-w64-mingw32-g++-posix)
set(CMAKE_CROSSCOMPILING_EMULATOR wine)

set(CMAKE_FIND_ROOT_PATH /usr/x86_64-w64-mingw32)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
# The libraries that are only headers are the host's. They lie among glibc's, which must come after MinGW's.
list(APPEND CMAKE_SYSTEM_PREFIX_PATH /usr /usr/lib/x86_64-linux-gnu/cmake)
set(CMAKE_CXX_FLAGS_INIT "-idirafter /usr/include")
