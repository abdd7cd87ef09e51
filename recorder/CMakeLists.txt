set(FIRSTFAULT_SANITIZE "" CACHE STRING "Sanitizers for the proxy, as for -fsanitize=")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wundef -Wvla $<$<BOOL:${FIRSTFAULT_WERROR}>:-Werror>)

file(GLOB proxy_sources CONFIGURE_DEPENDS proxy/*.c proxy/hooks/*.c ledger/*.c checks/*.c)
add_library(firstfault_proxy MODULE ${proxy_sources})
target_include_directories(firstfault_proxy PRIVATE proxy)
set(ptx ${CMAKE_CURRENT_SOURCE_DIR}/checks/kernels.ptx)
set_source_files_properties(checks/device_code.c PROPERTIES COMPILE_DEFINITIONS CHECKS_PTX="${ptx}" OBJECT_DEPENDS ${ptx})
# C++ exceptions pass through the autograd hooks.
target_compile_options(firstfault_proxy PRIVATE -fexceptions -fno-plt)
# A launch finds our code cold, so the fewer calls and cache lines it takes, the better.
include(CheckIPOSupported)
check_ipo_supported(RESULT can_link_whole LANGUAGES C)
set_target_properties(firstfault_proxy PROPERTIES INTERPROCEDURAL_OPTIMIZATION_RELEASE ${can_link_whole})
# The wrappers have the driver's names, and must never be found in its place.
set(exports ${CMAKE_CURRENT_BINARY_DIR}/exports.map)
file(GENERATE OUTPUT ${exports} CONTENT "{ global: firstfault_*; __gmon_start__; local: *; };\n")
target_link_options(firstfault_proxy PRIVATE
  LINKER:-soname,libfirstfault_proxy.so LINKER:--version-script=${exports} LINKER:-Bsymbolic
  LINKER:-z,nodelete LINKER:-z,now)
target_link_libraries(firstfault_proxy PRIVATE ${CMAKE_DL_LIBS} pthread)
if(FIRSTFAULT_SANITIZE)
  target_compile_options(firstfault_proxy PRIVATE -g -fsanitize=${FIRSTFAULT_SANITIZE} -fno-sanitize-recover=all)
  target_link_options(firstfault_proxy PRIVATE -fsanitize=${FIRSTFAULT_SANITIZE})
endif()
install(TARGETS firstfault_proxy DESTINATION firstfault/lib)

add_subdirectory(operators)
add_subdirectory(preload)
add_subdirectory(scalars)
