/* The widest x86 vectors that the processor, the operating system and this build all support. */
#ifndef FITLINE_CPU_H
#define FITLINE_CPU_H

/* A universal2 build for macOS compiles this file for arm64 too. */
#if defined(FITLINE_WIDE_VARIANTS) && (defined(__x86_64__) || defined(_M_X64))
#ifdef _MSC_VER
#include <immintrin.h>
#include <intrin.h>
static void read_cpuid(int leaf, unsigned out[4]) { __cpuidex((int *)out, leaf, 0); }
static unsigned read_xcr0(void) { return (unsigned)_xgetbv(0); }
#else
#include <cpuid.h>
static void read_cpuid(int leaf, unsigned out[4]) {
    __cpuid_count(leaf, 0, out[0], out[1], out[2], out[3]);
}
static unsigned read_xcr0(void) {
    unsigned low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}
#endif

static int has_all_bits(unsigned bits, unsigned required) { return (bits & required) == required; }

static int get_vector_bits(void) {
    const unsigned fma_osxsave_avx = 1u << 12 | 1u << 27 | 1u << 28;
    /* MSVC's /arch:AVX2 also emits BMI, and its /arch:AVX512 means F, DQ, CD, BW and VL. */
    const unsigned avx2_bmi = 1u << 3 | 1u << 5 | 1u << 8;
    const unsigned avx512 = 1u << 16 | 1u << 17 | 1u << 28 | 1u << 30 | 1u << 31;
    unsigned highest_leaf[4], basic[4], extended[4];
    read_cpuid(0, highest_leaf);
    read_cpuid(1, basic);
    if (highest_leaf[0] < 7 || !has_all_bits(basic[2], fma_osxsave_avx)) return 128;
    read_cpuid(7, extended);
    if (!has_all_bits(read_xcr0(), 0x06) || !has_all_bits(extended[1], avx2_bmi)) return 128;
    return has_all_bits(read_xcr0(), 0xe6) && has_all_bits(extended[1], avx512) ? 512 : 256;
}
#else
static int get_vector_bits(void) { return 128; }
#endif

#endif
