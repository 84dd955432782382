foreach(component support instrument options ptx image stack report modules core)
  add_subdirectory(${component})
endforeach()
