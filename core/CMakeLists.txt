if(WIN32)
  set(other_platform platform/posix)
  # windows.h has macros with common names.
  set_source_files_properties(src/base/platform/windows.cpp PROPERTIES
    COMPILE_DEFINITIONS "NOMINMAX=1;WIN32_LEAN_AND_MEAN" SKIP_UNITY_BUILD_INCLUSION ON)
else()
  set(other_platform platform/windows)
endif()
candor_component(core EXCEPT backend/cuda/ backend/cpu/simd/ backend/cpu/onednn/ ${other_platform})
candor_needs(OpenMP::OpenMP_CXX Threads::Threads)
candor_part(backend/cpu/onednn IF CANDOR_ONEDNN NEEDS OneDNN::OneDNN OpenMP::OpenMP_CXX)
set_source_files_properties(src/base/version.cpp PROPERTIES
  COMPILE_DEFINITIONS CANDOR_VERSION="${PROJECT_VERSION}" SKIP_UNITY_BUILD_INCLUSION ON)

# Under a name of its own, Eigen shares no template with a user's, which may be built with other flags.
target_link_libraries(candor_core PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen>)
set_source_files_properties(src/backend/math/decompositions.cpp PROPERTIES
  COMPILE_DEFINITIONS "Eigen=candor_eigen;EIGEN_DONT_PARALLELIZE" SKIP_UNITY_BUILD_INCLUSION ON)

string(REGEX MATCH "x86_64|AMD64" is_x86 "${CMAKE_SYSTEM_PROCESSOR}")

# Builds inner loops for one instruction set; src/backend/cpu/dispatch.cpp picks one at run time.
function(candor_simd_target name sources)
  set(target candor_simd_${name})
  list(TRANSFORM sources REPLACE ".+" "src/backend/cpu/simd/\\0.cpp")
  add_library(${target} OBJECT ${sources})
  candor_configure_objects(${target})
  target_include_directories(${target} PRIVATE include internal src)
  target_link_libraries(${target} PRIVATE Eigen3::Eigen)
  # Renaming Eigen's namespace keeps the linker from sharing its templates between instruction sets.
  target_compile_definitions(${target} PRIVATE
    CANDOR_TARGET=${name} CANDOR_TARGET_NAME="${name}" Eigen=candor_eigen_${name})
  target_compile_options(${target} PRIVATE -falign-functions=64 -fopenmp-simd -fno-math-errno -fno-trapping-math ${ARGN})
  # Fast in a debug build too. With sanitizers, the unrolled loops would take minutes to optimize.
  if(CANDOR_SANITIZERS)
    target_compile_options(${target} PRIVATE -O1 -fno-sanitize=undefined)
  elseif(CANDOR_MINIMAL AND is_x86 AND name STREQUAL "portable")
    target_compile_options(${target} PRIVATE -Os -falign-functions=1)  # Only processors without AVX2 run it.
  else()
    target_compile_options(${target} PRIVATE $<IF:$<BOOL:${CANDOR_MINIMAL}>,-O2,-O3>)
  endif()
  target_sources(candor_core PRIVATE $<TARGET_OBJECTS:${target}>)
  set_property(GLOBAL APPEND PROPERTY candor_objects $<TARGET_OBJECTS:${target}>)
endfunction()

set(loops array_math channel_loops multiply_loops packing_loops pool_loops winograd_loops table)
list(APPEND loops attention_loops depthwise_loops row_norm_loops)
candor_simd_target(portable "${loops}")
if(is_x86)
  candor_simd_target(avx2 "${loops}" -mavx2 -mfma)
endif()
# It is the same source again, and a sanitizer's longest to compile.
if(CANDOR_SANITIZERS)
  target_compile_definitions(candor_core PRIVATE CANDOR_SANITIZED)
endif()
if(is_x86 AND NOT CANDOR_SANITIZERS)
  target_compile_definitions(candor_core PRIVATE CANDOR_AVX512)
  # GCC 12 warns about its own AVX-512 headers (GCC bug 105593).
  set(avx512 -mavx512f -mavx512dq -mavx512vl -mavx512bw -mfma
             $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized> $<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized>)
  candor_simd_target(avx512 "${loops}" ${avx512})
  if(CMAKE_SYSTEM_NAME STREQUAL "Linux" AND NOT CANDOR_MINIMAL)
    target_compile_definitions(candor_core PRIVATE CANDOR_PAIR_LOOPS)
    candor_simd_target(avx512_bf16 "multiply_loops;pair_loops" ${avx512} -mavx512bf16 -DCANDOR_PAIRS)
    candor_simd_target(amx "amx_loops;pair_loops" ${avx512} -mavx512bf16 -mamx-tile -mamx-bf16)
  endif()
endif()

if(CANDOR_CUDA)
  include(cuda.cmake)
else()
  target_sources(candor_core PRIVATE src/backend/cuda/absent.cpp)
endif()
