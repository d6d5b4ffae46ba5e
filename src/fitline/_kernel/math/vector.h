/* A vector of LANES doubles, a mask over its lanes, and the operations that the kernel is
 * written in. setup.py defines FITLINE_AVX512 or FITLINE_AVX2 for those variants; the baseline is
 * SSE2 on x86-64, NEON on arm64, and one plain double elsewhere or with FITLINE_PORTABLE. */
#ifndef FITLINE_VECTOR_H
#define FITLINE_VECTOR_H

#include <float.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__) || \
    (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__) || defined(_M_FP_FAST)
#error "fitline cannot be built with fast-math: it deletes the compensation terms and NaN checks."
#endif
#if defined(FLT_EVAL_METHOD) && (FLT_EVAL_METHOD == 2 || FLT_EVAL_METHOD < 0)
#error "fitline cannot be built with x87 arithmetic: each operation must round to a double."
#endif

#ifdef _MSC_VER
#pragma fp_contract(off)
#define OP static __forceinline
#else
#define OP static inline __attribute__((always_inline))
#endif

/* Prefetch the cache line at an address, which need not be valid. */
#if defined(__GNUC__) || defined(__clang__)
OP void v_prefetch(size_t address) { __builtin_prefetch((const void *)address); }
#elif defined(_M_ARM64)
#include <intrin.h>
OP void v_prefetch(size_t address) { __prefetch((const void *)address); }
#elif defined(_M_X64)
#include <immintrin.h>
OP void v_prefetch(size_t address) { _mm_prefetch((const char *)address, _MM_HINT_T0); }
#else
OP void v_prefetch(size_t address) { (void)address; }
#endif

OP uint64_t to_bits(double a) { uint64_t bits; memcpy(&bits, &a, 8); return bits; }
OP double from_bits(uint64_t bits) { double a; memcpy(&a, &bits, 8); return a; }
OP uint64_t read_bytes(const char *p, size_t count) {
    uint64_t bits = 0;
    memcpy(&bits, p, count);
    return bits;
}

#if defined(FITLINE_AVX512) || defined(FITLINE_AVX2) || \
    ((defined(__x86_64__) || defined(_M_X64)) && !defined(FITLINE_PORTABLE))
#include <immintrin.h>

enum { UNROLL_FACTOR = 1 };

#if defined(FITLINE_AVX512)
enum { LANES = 8 };
typedef __m512d vec;
typedef __mmask8 mask;
#define X86(name) _mm512_##name
#define AS_BITS _mm512_castpd_si512
#define AS_VEC _mm512_castsi512_pd
#define COMPARE(a, b, sse, avx) _mm512_cmp_pd_mask(a, b, avx)
OP mask v_mask_and(mask a, mask b) { return (mask)(a & b); }
OP mask v_mask_or(mask a, mask b) { return (mask)(a | b); }
OP mask v_mask_and_not(mask a, mask b) { return (mask)(a & ~b); }
OP int v_mask_to_bits(mask m) { return m; }
OP vec v_where(mask m, vec a, vec b) { return _mm512_mask_blend_pd(m, b, a); }
OP vec v_swap_lanes(vec a, int distance) {
    return distance == 1 ? _mm512_permute_pd(a, 0x55)
         : distance == 2 ? _mm512_permutex_pd(a, 0x4e) : _mm512_shuffle_f64x2(a, a, 0x4e);
}
OP vec v_interleave_even(vec a, vec b, int distance) {
    return distance == 1 ? _mm512_unpacklo_pd(a, b)
         : distance == 2 ? _mm512_mask_permutex_pd(a, 0xcc, b, 0x4e) : _mm512_shuffle_f64x2(a, b, 0x44);
}
OP vec v_interleave_odd(vec a, vec b, int distance) {
    return distance == 1 ? _mm512_unpackhi_pd(a, b)
         : distance == 2 ? _mm512_mask_permutex_pd(b, 0x33, a, 0x4e) : _mm512_shuffle_f64x2(a, b, 0xee);
}
OP vec v_load_floats(const char *p) { return _mm512_cvtps_pd(_mm256_loadu_ps((const float *)p)); }
OP vec v_load_integers(const char *p, size_t size, int is_signed) {
    const __m128i *source = (const __m128i *)p;
    if (size == 4) return _mm512_cvtepi32_pd(_mm256_loadu_si256((const __m256i *)p));
    __m128i a = size == 2 ? _mm_loadu_si128(source) : _mm_loadl_epi64(source);
    return _mm512_cvtepi64_pd(
        size == 2 ? (is_signed ? _mm512_cvtepi16_epi64(a) : _mm512_cvtepu16_epi64(a))
                  : (is_signed ? _mm512_cvtepi8_epi64(a) : _mm512_cvtepu8_epi64(a)));
}
OP mask v_load_zero_byte_mask(const char *p) {
    __m128i a = _mm_loadl_epi64((const __m128i *)p);
    return (mask)_mm_testn_epi8_mask(a, a);
}
#else
#if defined(FITLINE_AVX2)
enum { LANES = 4 };
typedef __m256d vec, mask;
#define X86(name) _mm256_##name
#define AS_BITS _mm256_castpd_si256
#define AS_VEC _mm256_castsi256_pd
#define COMPARE(a, b, sse, avx) _mm256_cmp_pd(a, b, avx)
OP vec v_where(mask m, vec a, vec b) { return _mm256_blendv_pd(b, a, m); }
OP vec v_swap_lanes(vec a, int distance) {
    return distance == 1 ? _mm256_permute_pd(a, 5) : _mm256_permute2f128_pd(a, a, 1);
}
OP vec v_interleave_even(vec a, vec b, int distance) {
    return distance == 1 ? _mm256_unpacklo_pd(a, b) : _mm256_permute2f128_pd(a, b, 0x20);
}
OP vec v_interleave_odd(vec a, vec b, int distance) {
    return distance == 1 ? _mm256_unpackhi_pd(a, b) : _mm256_permute2f128_pd(a, b, 0x31);
}
OP vec v_load_floats(const char *p) { return _mm256_cvtps_pd(_mm_loadu_ps((const float *)p)); }
OP vec v_load_integers(const char *p, size_t size, int is_signed) {
    const __m128i *source = (const __m128i *)p;
    if (size == 4) return _mm256_cvtepi32_pd(_mm_loadu_si128(source));
    __m128i a = size == 2 ? _mm_loadl_epi64(source) : _mm_cvtsi32_si128((int)read_bytes(p, 4));
    return _mm256_cvtepi32_pd(size == 2 ? (is_signed ? _mm_cvtepi16_epi32(a) : _mm_cvtepu16_epi32(a))
                                        : (is_signed ? _mm_cvtepi8_epi32(a) : _mm_cvtepu8_epi32(a)));
}
OP mask v_load_zero_byte_mask(const char *p) {
    __m256i a = _mm256_cvtepu8_epi64(_mm_cvtsi32_si128((int)read_bytes(p, 4)));
    return AS_VEC(_mm256_cmpeq_epi64(a, _mm256_setzero_si256()));
}
#else
enum { LANES = 2 };
typedef __m128d vec, mask;
#define X86(name) _mm_##name
#define AS_BITS _mm_castpd_si128
#define AS_VEC _mm_castsi128_pd
#define COMPARE(a, b, sse, avx) _mm_##sse##_pd(a, b)
OP vec v_where(mask m, vec a, vec b) { return _mm_or_pd(_mm_and_pd(m, a), _mm_andnot_pd(m, b)); }
OP vec v_swap_lanes(vec a, int distance) { (void)distance; return _mm_shuffle_pd(a, a, 1); }
OP vec v_interleave_even(vec a, vec b, int distance) { (void)distance; return _mm_unpacklo_pd(a, b); }
OP vec v_interleave_odd(vec a, vec b, int distance) { (void)distance; return _mm_unpackhi_pd(a, b); }
OP vec v_load_floats(const char *p) {
    return _mm_cvtps_pd(_mm_castsi128_ps(_mm_loadl_epi64((const __m128i *)p)));
}
OP vec v_load_integers(const char *p, size_t size, int is_signed) {
    /* Each integer is repeated to fill 32 bits, and then shifted down. */
    __m128i a = _mm_cvtsi64_si128((int64_t)read_bytes(p, LANES * size));
    int shift = 32 - 8 * (int)size;
    if (size == 1) a = _mm_unpacklo_epi8(a, a);
    if (size <= 2) a = _mm_unpacklo_epi16(a, a);
    return _mm_cvtepi32_pd(is_signed ? _mm_srai_epi32(a, shift) : _mm_srli_epi32(a, shift));
}
OP mask v_load_zero_byte_mask(const char *p) { return _mm_cmpeq_pd(v_load_integers(p, 1, 0), _mm_setzero_pd()); }
#endif
OP mask v_mask_and(mask a, mask b) { return X86(and_pd)(a, b); }
OP mask v_mask_or(mask a, mask b) { return X86(or_pd)(a, b); }
OP mask v_mask_and_not(mask a, mask b) { return X86(andnot_pd)(b, a); }
OP int v_mask_to_bits(mask m) { return X86(movemask_pd)(m); }
#endif

#if defined(FITLINE_AVX512) || defined(FITLINE_AVX2)
enum { HAS_FMA = 1 };
OP vec v_muladd(vec a, vec b, vec c) { return X86(fmadd_pd)(a, b, c); }
OP vec v_mulsub(vec a, vec b, vec c) { return X86(fmsub_pd)(a, b, c); }
OP vec v_submul(vec a, vec b, vec c) { return X86(fnmadd_pd)(b, c, a); }
#else
enum { HAS_FMA = 0 };
OP vec v_muladd(vec a, vec b, vec c) { return _mm_add_pd(_mm_mul_pd(a, b), c); }
OP vec v_mulsub(vec a, vec b, vec c) { return _mm_sub_pd(_mm_mul_pd(a, b), c); }
OP vec v_submul(vec a, vec b, vec c) { return _mm_sub_pd(a, _mm_mul_pd(b, c)); }
#endif
OP vec v_splat(double a) { return X86(set1_pd)(a); }
OP vec v_load(const double *p) { return X86(loadu_pd)(p); }
OP void v_store(double *p, vec a) { X86(storeu_pd)(p, a); }
OP vec v_add(vec a, vec b) { return X86(add_pd)(a, b); }
OP vec v_sub(vec a, vec b) { return X86(sub_pd)(a, b); }
OP vec v_mul(vec a, vec b) { return X86(mul_pd)(a, b); }
OP vec v_div(vec a, vec b) { return X86(div_pd)(a, b); }
OP vec v_sqrt(vec a) { return X86(sqrt_pd)(a); }
OP vec v_min(vec a, vec b) { return X86(min_pd)(a, b); }
OP vec v_max(vec a, vec b) { return X86(max_pd)(a, b); }
OP vec v_negate(vec a) { return X86(xor_pd)(v_splat(-0.0), a); }
OP vec v_abs(vec a) { return X86(andnot_pd)(v_splat(-0.0), a); }
OP vec v_shift_to_exponent(vec a) { return AS_VEC(X86(slli_epi64)(AS_BITS(a), 52)); }
OP vec v_shift_from_exponent(vec a, vec b) { return X86(or_pd)(AS_VEC(X86(srli_epi64)(AS_BITS(a), 52)), b); }
OP mask v_less(vec a, vec b) { return COMPARE(a, b, cmplt, _CMP_LT_OQ); }
OP mask v_less_equal(vec a, vec b) { return COMPARE(a, b, cmple, _CMP_LE_OQ); }
OP mask v_equal(vec a, vec b) { return COMPARE(a, b, cmpeq, _CMP_EQ_OQ); }
OP mask v_ordered(vec a, vec b) { return COMPARE(a, b, cmpord, _CMP_ORD_Q); }

#elif (defined(__aarch64__) || defined(_M_ARM64)) && !defined(FITLINE_PORTABLE)
#include <arm_neon.h>

/* Unrolling by two lets each sum alternate between two registers, which avoids a copy. */
enum { LANES = 2, HAS_FMA = 1, UNROLL_FACTOR = 2 };
typedef float64x2_t vec;
typedef uint64x2_t mask;
#define AS_BITS vreinterpretq_u64_f64
#define AS_VEC vreinterpretq_f64_u64
OP mask v_mask_and(mask a, mask b) { return vandq_u64(a, b); }
OP mask v_mask_or(mask a, mask b) { return vorrq_u64(a, b); }
OP mask v_mask_and_not(mask a, mask b) { return vbicq_u64(a, b); }
OP int v_mask_to_bits(mask m) { return (int)((vgetq_lane_u64(m, 0) & 1) | (vgetq_lane_u64(m, 1) & 2)); }
OP vec v_where(mask m, vec a, vec b) { return vbslq_f64(m, a, b); }
OP vec v_swap_lanes(vec a, int distance) { (void)distance; return vextq_f64(a, a, 1); }
OP vec v_interleave_even(vec a, vec b, int distance) { (void)distance; return vzip1q_f64(a, b); }
OP vec v_interleave_odd(vec a, vec b, int distance) { (void)distance; return vzip2q_f64(a, b); }
OP vec v_muladd(vec a, vec b, vec c) {
#ifdef __GNUC__
    /* NEON's multiply-add overwrites c, which costs a copy. GCC keeps it even for a factor of 1. */
    const int by_one = (b[0] == 1) & (b[1] == 1);
    if (__builtin_constant_p(by_one) && by_one) return vaddq_f64(a, c);
#endif
    return vfmaq_f64(c, a, b);
}
OP vec v_mulsub(vec a, vec b, vec c) { return vfmaq_f64(vnegq_f64(c), a, b); }
OP vec v_submul(vec a, vec b, vec c) { return vfmsq_f64(a, b, c); }
OP vec v_splat(double a) { return vdupq_n_f64(a); }
OP vec v_load(const double *p) { return vld1q_f64(p); }
OP vec v_load_floats(const char *p) { return vcvt_f64_f32(vcreate_f32(read_bytes(p, 8))); }
OP vec v_load_integers(const char *p, size_t size, int is_signed) {
    uint64_t bits = read_bytes(p, LANES * size);
    if (size == 4) return vcvtq_f64_s64(vmovl_s32(vcreate_s32(bits)));
    if (is_signed) {
        int16x4_t a = size == 2 ? vcreate_s16(bits) : vget_low_s16(vmovl_s8(vcreate_s8(bits)));
        return vcvtq_f64_s64(vmovl_s32(vget_low_s32(vmovl_s16(a))));
    }
    uint16x4_t a = size == 2 ? vcreate_u16(bits) : vget_low_u16(vmovl_u8(vcreate_u8(bits)));
    return vcvtq_f64_u64(vmovl_u32(vget_low_u32(vmovl_u16(a))));
}
OP mask v_load_zero_byte_mask(const char *p) { return vceqq_f64(v_load_integers(p, 1, 0), vdupq_n_f64(0)); }
OP void v_store(double *p, vec a) { vst1q_f64(p, a); }
OP vec v_add(vec a, vec b) { return vaddq_f64(a, b); }
OP vec v_sub(vec a, vec b) { return vsubq_f64(a, b); }
OP vec v_mul(vec a, vec b) { return vmulq_f64(a, b); }
OP vec v_div(vec a, vec b) { return vdivq_f64(a, b); }
OP vec v_sqrt(vec a) { return vsqrtq_f64(a); }
OP vec v_min(vec a, vec b) { return vminq_f64(a, b); }
OP vec v_max(vec a, vec b) { return vmaxq_f64(a, b); }
OP vec v_negate(vec a) { return vnegq_f64(a); }
OP vec v_abs(vec a) { return vabsq_f64(a); }
OP vec v_shift_to_exponent(vec a) { return AS_VEC(vshlq_n_u64(AS_BITS(a), 52)); }
OP vec v_shift_from_exponent(vec a, vec b) { return AS_VEC(vorrq_u64(vshrq_n_u64(AS_BITS(a), 52), AS_BITS(b))); }
OP mask v_less(vec a, vec b) { return vcltq_f64(a, b); }
OP mask v_less_equal(vec a, vec b) { return vcleq_f64(a, b); }
OP mask v_equal(vec a, vec b) { return vceqq_f64(a, b); }
OP mask v_ordered(vec a, vec b) { return vandq_u64(vceqq_f64(a, a), vceqq_f64(b, b)); }

#else

enum { LANES = 1, HAS_FMA = 0, UNROLL_FACTOR = 1 };
typedef double vec;
typedef int mask;
OP mask v_mask_and(mask a, mask b) { return a & b; }
OP mask v_mask_or(mask a, mask b) { return a | b; }
OP mask v_mask_and_not(mask a, mask b) { return a & !b; }
OP int v_mask_to_bits(mask m) { return m; }
OP vec v_where(mask m, vec a, vec b) { return m ? a : b; }
OP vec v_swap_lanes(vec a, int distance) { (void)distance; return a; }
OP vec v_interleave_even(vec a, vec b, int distance) { (void)b, (void)distance; return a; }
OP vec v_interleave_odd(vec a, vec b, int distance) { (void)a, (void)distance; return b; }
OP vec v_muladd(vec a, vec b, vec c) { return a * b + c; }
OP vec v_mulsub(vec a, vec b, vec c) { return a * b - c; }
OP vec v_submul(vec a, vec b, vec c) { return a - b * c; }
OP vec v_splat(double a) { return a; }
OP vec v_load(const double *p) { return *p; }
OP vec v_load_floats(const char *p) { float a; memcpy(&a, p, 4); return a; }
OP vec v_load_integers(const char *p, size_t size, int is_signed) {
    union { int8_t i8; uint8_t u8; int16_t i16; uint16_t u16; int32_t i32; } a;
    memcpy(&a, p, size);
    return size == 4 ? a.i32 : size == 2 ? (is_signed ? a.i16 : a.u16) : (is_signed ? a.i8 : a.u8);
}
OP mask v_load_zero_byte_mask(const char *p) { return *p == 0; }
OP void v_store(double *p, vec a) { *p = a; }
OP vec v_add(vec a, vec b) { return a + b; }
OP vec v_sub(vec a, vec b) { return a - b; }
OP vec v_mul(vec a, vec b) { return a * b; }
OP vec v_div(vec a, vec b) { return a / b; }
OP vec v_sqrt(vec a) { return sqrt(a); }
OP vec v_min(vec a, vec b) { return a < b ? a : b; }
OP vec v_max(vec a, vec b) { return a > b ? a : b; }
OP vec v_negate(vec a) { return -a; }
OP vec v_abs(vec a) { return fabs(a); }
OP vec v_shift_to_exponent(vec a) { return from_bits(to_bits(a) << 52); }
OP vec v_shift_from_exponent(vec a, vec b) { return from_bits(to_bits(a) >> 52 | to_bits(b)); }
OP mask v_less(vec a, vec b) { return a < b; }
OP mask v_less_equal(vec a, vec b) { return a <= b; }
OP mask v_equal(vec a, vec b) { return a == b; }
OP mask v_ordered(vec a, vec b) { return a == a && b == b; }

#endif
#endif
