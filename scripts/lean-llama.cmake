# Included by CMake at llama.cpp's project() call. llama-cpp-python forces the common library on, but never
# loads it or its HTTP client, and they are a large part of the build. A plain variable hides the forced one.
set(LLAMA_BUILD_COMMON OFF)
