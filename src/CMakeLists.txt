find_package(Threads REQUIRED)
include(kernel/kernels.cmake)
include(device/device.cmake)

file(GLOB sources CONFIGURE_DEPENDS api/*.c collective/*.c comm/*.c exchange/*.c plan/*.c transport/*.c
  transport/gpu/*.c tune/*.c)
add_library(seam SHARED ${sources})
add_library(Seam::seam ALIAS seam)
seam_add_kernels(seam)
seam_add_devices(seam)
target_include_directories(seam PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(seam PUBLIC MPI::MPI_C PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
# MPI keeps a callback into the library until MPI_Finalize.
target_link_options(seam PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:-z,nodelete>)
# A call passes through several files in a few nanoseconds.
include(CheckIPOSupported)
check_ipo_supported(RESULT can_inline_across_files LANGUAGES C)
set_target_properties(seam PROPERTIES INTERPROCEDURAL_OPTIMIZATION_RELEASE ${can_inline_across_files})

add_subdirectory(transport/modules)
