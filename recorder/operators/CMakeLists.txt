# Python's symbols stay undefined: the interpreter that loads this has them, whichever version it is.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(firstfault_operators MODULE ${sources} ../proxy/table.c)
target_include_directories(firstfault_operators PRIVATE ../proxy ../checks)
target_link_libraries(firstfault_operators PRIVATE pthread m)
install(TARGETS firstfault_operators DESTINATION firstfault/lib)
