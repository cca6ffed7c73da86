pkg_check_modules(RUNTIME_LIBRARIES REQUIRED IMPORTED_TARGET jansson libpcre2-8 libutf8proc libxxhash libevent libevent_pthreads)

file(GLOB_RECURSE layers CONFIGURE_DEPENDS *.c)
add_library(moecc-runtime STATIC ${layers})
set_target_properties(moecc-runtime PROPERTIES OUTPUT_NAME moecc
                      ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${MOECC_HOME})
target_compile_options(moecc-runtime PRIVATE -ffunction-sections -fdata-sections)
# Whoever links it adds one OpenMP library: libgomp, or the compiler stages' libomp, which has the same entry points.
# With both in a process, threads that one has started would all get the number 0 from the other.
target_link_libraries(moecc-runtime PUBLIC PkgConfig::RUNTIME_LIBRARIES m)
