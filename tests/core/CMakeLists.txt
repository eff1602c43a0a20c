file(GLOB sources CONFIGURE_DEPENDS *.c conformance/*.c cuda/*.c)
add_executable(check_core ${sources})
target_include_directories(check_core PRIVATE .)
target_link_libraries(check_core PRIVATE core core_options ${CMAKE_DL_LIBS})
set_target_properties(check_core PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# The CUDA jobs load this in place of the driver.
set(emulation ${PROJECT_BINARY_DIR}/emulation)
target_compile_definitions(check_core PRIVATE EMULATION="${emulation}/libcuda.so.1")
add_custom_target(emulation ${PROJECT_SOURCE_DIR}/tests/emulation/build ${emulation})

# faults.c stands between the core and these. Apple's linker has no --wrap.
foreach(name posix_memalign free mmap munmap pthread_create pthread_join clock_gettime)
  target_link_options(check_core PRIVATE LINKER:--wrap=${name})
endforeach()
