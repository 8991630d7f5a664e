# Speeds up llama.cpp's x86 kernels for quantised weights. Their results stay the same, bit for bit.

# Generation reads every weight once, and the processor's own prefetcher falls behind. So before `statement`, ask for
# the `size` bytes that will be read 4 kB later. The distance matters little between 2 and 8 kB.
function(prefetch_before source statement address size)
    set(path "${CMAKE_CURRENT_SOURCE_DIR}/ggml/src/ggml-cpu/arch/x86/${source}")
    file(READ "${path}" code)
    set(prefetch "for (size_t at = 0; at < ${size}; at += 64) __builtin_prefetch((const char *) ${address} + 4096 + at);")
    string(REPLACE "${prefetch} ${statement}" "${statement}" code "${code}")  # In case of a second run.
    string(REPLACE "${statement}" "${prefetch} ${statement}" changed "${code}")
    if(changed STREQUAL code)
        message(FATAL_ERROR "${source} has changed. Update ${CMAKE_CURRENT_FUNCTION_LIST_FILE}.")
    endif()
    file(WRITE "${path}" "${changed}")
endfunction()

# The Q4_K prefill kernel has far more values than registers. Ordering its instructions first saves many spills.
function(schedule_for_few_registers)
    if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND TARGET ggml-cpu)
        set_property(
            SOURCE "${CMAKE_CURRENT_SOURCE_DIR}/ggml/src/ggml-cpu/arch/x86/repack.cpp" TARGET_DIRECTORY ggml-cpu
            APPEND PROPERTY COMPILE_OPTIONS -fschedule-insns -fsched-pressure
        )
    endif()
endfunction()

if(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang" AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|amd64")
    set(load "const __m256i rhs_raw_vec_0123_0 = _mm256_loadu_si256")
    # Q4_0, IQ4_NL and MXFP4.
    prefetch_before(repack.cpp "${load}((const __m256i *)(b_ptr[b].qs))" "&b_ptr[b]" "sizeof *b_ptr")
    # Q4_K and Q2_K, whose blocks are read in parts of 256 bytes and their scales.
    set(part "sizeof *b_ptr / (sizeof b_ptr->qs / 256)")
    prefetch_before(repack.cpp "${load}((const __m256i * )(b_ptr[b].qs + sb * 256))" "&b_ptr[b] + sb * ${part}" "${part}")
    # Q4_K, Q5_K and Q6_K that are not repacked, such as the output layer.
    foreach(weights "q4 = x[i].qs" "q5 = x[i].qs" "q4 = x[i].ql")
        prefetch_before(quants.c "const uint8_t * GGML_RESTRICT ${weights}" "&x[i]" "sizeof *x")
    endforeach()
    cmake_language(DEFER CALL schedule_for_few_registers)
endif()
