add_subdirectory(mesh)
add_subdirectory(oracle)
add_subdirectory(measure)
add_subdirectory(command)
