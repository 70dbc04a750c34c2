find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)

Python_add_library(seam_python MODULE WITH_SOABI array.c exchange.c module.c request.c shape.c)
target_link_libraries(seam_python PRIVATE seam_bindings)
target_compile_options(seam_python PRIVATE ${SEAM_WARNINGS})
set(beside $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>)
set_target_properties(seam_python PROPERTIES OUTPUT_NAME _core C_VISIBILITY_PRESET hidden
  LIBRARY_OUTPUT_DIRECTORY seam INSTALL_RPATH ${beside})

if(SKBUILD)
  # A wheel cannot hold symbolic links, so the library's file takes the name that it is loaded by.
  get_target_property(soversion seam SOVERSION)
  set_target_properties(seam PROPERTIES VERSION ${soversion} INSTALL_RPATH ${beside})
  get_property(modules GLOBAL PROPERTY SEAM_MODULES)
  if(modules)
    add_dependencies(seam_python ${modules})
  endif()
  install(TARGETS seam seam_python ${modules} LIBRARY DESTINATION seam COMPONENT python NAMELINK_SKIP)
else()
  # With these links, this build folder works as an entry of PYTHONPATH.
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/seam)
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} seam/*.py seam/*.pyi seam/py.typed)
  foreach(source IN LISTS sources)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${CMAKE_CURRENT_BINARY_DIR}/${source} SYMBOLIC)
  endforeach()
endif()
