# A toolchain of the Clang in the ziglang package, which brings each system's headers and a linker.
# ZIG_TARGET names the system, such as x86_64-windows-gnu or aarch64-macos.11.0. Without it, the
# target is the Windows that the building Python runs on.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ZIG ZIG_TARGET)

function(ask_python result code)
  if(NOT Python_EXECUTABLE)
    set(Python_EXECUTABLE python)
  endif()
  execute_process(COMMAND ${Python_EXECUTABLE} -X utf8 -c "${code}" OUTPUT_VARIABLE answer
    OUTPUT_STRIP_TRAILING_WHITESPACE ENCODING UTF-8 COMMAND_ERROR_IS_FATAL ANY)
  set(${result} ${answer} PARENT_SCOPE)
endfunction()

if(NOT ZIG)
  ask_python(folder "import pathlib, ziglang; print(pathlib.Path(ziglang.__file__).parent.as_posix())")
  find_program(ZIG zig PATHS ${folder} NO_DEFAULT_PATH REQUIRED)
endif()
if(NOT ZIG_TARGET)
  ask_python(platform "import sysconfig; print(sysconfig.get_platform())")
  if(platform STREQUAL win-amd64)
    set(ZIG_TARGET x86_64-windows-gnu)
  elseif(platform STREQUAL win-arm64)
    set(ZIG_TARGET aarch64-windows-gnu)
  else()
    message(FATAL_ERROR "fastsvm needs a 64-bit Python, and this one is for ${platform}.")
  endif()
endif()

if(ZIG_TARGET MATCHES macos)
  set(CMAKE_SYSTEM_NAME Darwin)
elseif(NOT CMAKE_HOST_WIN32)
  set(CMAKE_SYSTEM_NAME Windows)
endif()

# With a target, it compiles for that one's oldest processors, and not for this machine's.
set(CMAKE_C_COMPILER ${ZIG} cc -target ${ZIG_TARGET})
set(CMAKE_AR ${ZIG} CACHE FILEPATH "")
set(CMAKE_RC_COMPILER ${ZIG})
set(CMAKE_C_CREATE_STATIC_LIBRARY
  "<CMAKE_COMMAND> -E rm -f <TARGET>" "<CMAKE_AR> ar qcs <TARGET> <OBJECTS>")
# Its first link in each mode builds a C library, which takes a minute. CMake's trials need none.
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
