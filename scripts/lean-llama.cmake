# Included by CMake at llama.cpp's project() call. llama-cpp-python forces the common library on, but never
# loads it or its HTTP client, and they are a large part of the build. A plain variable hides the forced one.
set(LLAMA_BUILD_COMMON OFF)

include("${CMAKE_CURRENT_LIST_DIR}/faster-kernels.cmake")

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

# Nobody reads the warnings, and looking for them takes time.
set(LLAMA_ALL_WARNINGS OFF)
set(GGML_ALL_WARNINGS OFF)

# Compiles a target's sources at another level of optimisation. They cannot share its precompiled header.
function(optimise_sources target level)
    get_target_property(folder ${target} SOURCE_DIR)
    list(TRANSFORM ARGN PREPEND "${folder}/")
    set_source_files_properties(
        ${ARGN} TARGET_DIRECTORY ${target} PROPERTIES COMPILE_OPTIONS ${level} SKIP_PRECOMPILE_HEADERS ON
    )
endfunction()

# The kernels, tokeniser, sampler, grammars and KV cache keep -O3. Code that runs once for each model or picture gets
# -O1, and so does the audio and video code, which Tuffy never runs. Headers are parsed once for each library.
function(shorten_build)
    if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang" OR NOT CMAKE_BUILD_TYPE STREQUAL "Release")
        return()
    endif()
    set(standard <algorithm> <array> <cmath> <functional> <map> <memory> <set> <sstream> <string> <unordered_map> <vector>)
    get_target_property(folder llama SOURCE_DIR)
    target_precompile_headers(llama PRIVATE ${standard} "${folder}/llama-model.h")
    optimise_sources(
        llama -O1 llama-adapter.cpp llama-arch.cpp llama-chat.cpp llama-model.cpp llama-model-loader.cpp
        llama-model-saver.cpp llama-quant.cpp unicode-data.cpp
    )
    if(TARGET mtmd)
        target_compile_options(mtmd PRIVATE -O1)
        target_precompile_headers(mtmd PRIVATE ${standard})
        optimise_sources(mtmd -O3 mtmd-image.cpp)
    endif()
endfunction()
cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL shorten_build)
