find_package(OpenMP REQUIRED)
pkg_check_modules(COMPILER_LIBRARIES REQUIRED IMPORTED_TARGET libcjson sleef minizip libxxhash libutf8proc libpcre2-8)

file(GLOB stages CONFIGURE_DEPENDS */*.c)
add_library(moecc-stages STATIC ${stages})
target_link_libraries(moecc-stages PUBLIC PkgConfig::COMPILER_LIBRARIES OpenMP::OpenMP_C m)
