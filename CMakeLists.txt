cmake_minimum_required(VERSION 3.26)
project(fastsvm LANGUAGES C)

option(FASTSVM_WERROR "Treat compiler warnings as errors" OFF)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

if(WIN32)
  # MSVC lacks vector types, and GCC spills 32-byte vectors to a stack that it aligns to only 16.
  if(MSVC OR NOT CMAKE_C_COMPILER_ID STREQUAL Clang)
    message(FATAL_ERROR "On Windows, fastsvm is built by the Clang of cmake/zig.cmake.")
  endif()
  set(system_source ${PROJECT_SOURCE_DIR}/csrc/runtime/system/windows.c)
  set(system_libraries ntdll)
else()
  find_package(Threads REQUIRED)
  set(system_source ${PROJECT_SOURCE_DIR}/csrc/runtime/system/posix.c)
  set(system_libraries Threads::Threads m ${CMAKE_DL_LIBS})
endif()

# Without contraction, a value's bits do not depend on which loop happened to compute it.
add_library(core_options INTERFACE)
target_include_directories(core_options INTERFACE csrc)
target_compile_options(core_options INTERFACE
  -ffp-contract=off -fno-math-errno -fno-trapping-math
  -Wall -Wextra -Wshadow -Wstrict-prototypes -Wvla $<$<BOOL:${FASTSVM_WERROR}>:-Werror>)

file(GLOB core_sources CONFIGURE_DEPENDS
  csrc/runtime/*.c csrc/text/*.c csrc/kernel/*.c csrc/backend/*.c csrc/backend/cpu/*.c
  csrc/backend/cpu/simd/dispatch.c csrc/backend/cuda/*.c csrc/algebra/*.c csrc/linear/*.c
  csrc/solver/*.c csrc/model/*.c)

# The device code is compiled at run time, so the core holds each of its files as a string.
file(GLOB device_sources CONFIGURE_DEPENDS csrc/backend/cuda/device/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${device_sources})
foreach(path IN LISTS device_sources)
  cmake_path(GET path STEM name)
  file(READ ${path} digits HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes ${digits})
  string(APPEND device_texts "const char TEXT_${name}[] = {${bytes}0};\n")
endforeach()
file(CONFIGURE OUTPUT device_texts.c CONTENT "${device_texts}")
list(APPEND core_sources ${CMAKE_CURRENT_BINARY_DIR}/device_texts.c)

add_library(core STATIC ${core_sources} ${system_source})
target_include_directories(core PUBLIC csrc)
target_link_libraries(core PRIVATE core_options PUBLIC ${system_libraries})

if(CMAKE_OSX_ARCHITECTURES MATCHES ";")
  message(FATAL_ERROR "Build for one architecture at a time, such as ARCHFLAGS='-arch arm64'.")
endif()
# Ask the compiler, not the host, which processor it builds for. dispatch.c asks the same.
include(CheckSymbolExists)
check_symbol_exists(__x86_64__ "" FOR_X86_64)
check_symbol_exists(__aarch64__ "" FOR_AARCH64)
function(add_routines name isa widths)
  foreach(bits IN LISTS widths)
    set(table routines_${name}_${bits})
    add_library(${table} OBJECT csrc/backend/cpu/simd/routines.c)
    target_compile_definitions(${table} PRIVATE ISA_${isa} BITS=${bits} TABLE=${table})
    target_compile_options(${table} PRIVATE ${ARGN})
    target_link_libraries(${table} PRIVATE core_options)
    target_sources(core PRIVATE $<TARGET_OBJECTS:${table}>)
  endforeach()
endfunction()
add_routines(baseline baseline "32;64")
if(FOR_X86_64)
  add_routines(avx2 avx2 "32;64" -mavx2 -mfma)
  add_routines(avx512 avx512 "32;64" -mavx512f -mavx512bw -mfma)
  add_routines(vnni avx512 32 -mavx512f -mavx512bw -mavx512vnni -mfma -DBYTES)
elseif(FOR_AARCH64)
  add_routines(neon neon "32;64")
endif()

# pip builds the extension. Plain CMake builds a check of the core that needs no Python.
if(SKBUILD)
  # In a build for another system, the Python that runs Cython need not match the headers.
  if(NOT CMAKE_CROSSCOMPILING)
    set(interpreter Interpreter)
  endif()
  find_package(Python REQUIRED COMPONENTS ${interpreter} Development.Module ${SKBUILD_SABI_COMPONENT})
  set(binding ${CMAKE_CURRENT_BINARY_DIR}/_core.c)
  file(GLOB cython_sources CONFIGURE_DEPENDS src/fastsvm/_native/*.p[xy][dix])
  add_custom_command(OUTPUT ${binding} DEPENDS ${cython_sources} VERBATIM
    COMMAND ${Python_EXECUTABLE} -m cython -I src src/fastsvm/_native/_core.pyx -o ${binding}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  if(SKBUILD_SABI_VERSION)
    set(stable_abi USE_SABI ${SKBUILD_SABI_VERSION})
  endif()
  if(APPLE AND ZIG) # Its linker crashes on -bundle, and Python loads a plain library just as well.
    set(CMAKE_SHARED_MODULE_CREATE_C_FLAGS -shared)
  endif()
  python_add_library(_core MODULE WITH_SOABI ${stable_abi} ${binding})
  target_link_libraries(_core PRIVATE core)
  if(WIN32) # Python's older headers define this only under MSVC.
    target_compile_definitions(_core PRIVATE MS_WIN64=)
  endif()
  install(TARGETS _core DESTINATION fastsvm/_native)
else()
  add_subdirectory(tests/core)
endif()
