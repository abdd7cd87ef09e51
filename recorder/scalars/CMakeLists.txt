# Python's symbols stay undefined: the interpreter that loads this has them, whichever version it is.
add_library(firstfault_scalars MODULE scalars.c aliases.c)
target_include_directories(firstfault_scalars PRIVATE ../proxy)
install(TARGETS firstfault_scalars DESTINATION firstfault/lib)
