file(GLOB sources CONFIGURE_DEPENDS *.c conformance/*.c)
if(NOT WIN32)
  list(FILTER sources EXCLUDE REGEX "/random48.c$")
endif()
add_executable(check_core ${sources} ${system_source})
target_include_directories(check_core PRIVATE .)
target_link_libraries(check_core PRIVATE core core_options)
set_target_properties(check_core PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# faults.c stands between the core and these. It takes their names, and a second copy of the
# system's file gives the real ones.
foreach(name heap_allocate heap_free pages_map pages_unmap thread_start thread_join clock_seconds)
  set_property(SOURCE ${system_source} APPEND PROPERTY COMPILE_DEFINITIONS ${name}=real_${name})
endforeach()

# The CUDA jobs load this in place of the driver.
if(LINUX)
  file(GLOB cuda_sources CONFIGURE_DEPENDS cuda/*.c)
  target_sources(check_core PRIVATE ${cuda_sources})
  set(emulation ${PROJECT_BINARY_DIR}/emulation)
  target_compile_definitions(check_core PRIVATE EMULATION="${emulation}/libcuda.so.1")
  add_custom_target(emulation ${PROJECT_SOURCE_DIR}/tests/emulation/build ${emulation})
endif()
