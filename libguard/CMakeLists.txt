foreach(component support instrument options ptx image sass stack report modules core)
  add_subdirectory(${component})
endforeach()
