# Included by CMake at llama.cpp's project() call. llama-cpp-python forces the common library on, but never
# loads it or its HTTP client, and they are a large part of the build. A plain variable hides the forced one.
set(LLAMA_BUILD_COMMON OFF)

# Older GCCs do not know what Intel's AMX instructions read, and drop the stores that set up its tiles as dead.
# The first prompt to a quantised model then ends in SIGILL.
function(keep_amx_stores)
    if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND TARGET ggml-cpu)
        set_property(
            SOURCE "${CMAKE_CURRENT_SOURCE_DIR}/ggml/src/ggml-cpu/amx/mmq.cpp" TARGET_DIRECTORY ggml-cpu
            APPEND PROPERTY COMPILE_OPTIONS -fno-tree-dse -fno-dse
        )
    endif()
endfunction()
cmake_language(DEFER CALL keep_amx_stores)
