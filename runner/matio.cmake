# Defines matio::matio. Its pkg-config file asks for one of HDF5, which conda-forge does not have.
if(NOT TARGET matio::matio)
  find_path(MATIO_INCLUDE_DIR matio.h REQUIRED)
  find_library(MATIO_LIBRARY matio REQUIRED)
  add_library(matio::matio UNKNOWN IMPORTED GLOBAL)
  set_target_properties(matio::matio PROPERTIES IMPORTED_LOCATION ${MATIO_LIBRARY}
                                                INTERFACE_INCLUDE_DIRECTORIES ${MATIO_INCLUDE_DIR})
endif()
