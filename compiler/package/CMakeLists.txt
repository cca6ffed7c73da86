# The build tree and an installation have the same layout, and neither records where it is.
set(home ${PROJECT_BINARY_DIR}/${MOECC_HOME})
file(MAKE_DIRECTORY ${home})
foreach(folder runtime templates)
    file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${home}/${folder} SYMBOLIC)
endforeach()

list(JOIN RUNTIME_LIBRARIES_LDFLAGS " " RUNTIME_LINK_FLAGS)
if(MOECC_SANITIZE)
    set(SANITIZE_FLAG -fsanitize=${MOECC_SANITIZE})
endif()
configure_file(moecc.pc.in ${PROJECT_BINARY_DIR}/moecc.pc @ONLY)
