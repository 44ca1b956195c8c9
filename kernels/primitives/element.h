/* Element types. The host names one by a tag such as f32 or u8. Every program also gets ON_DEVICE,
 * PTX (the NVIDIA compute capability, or 0), FP64, GPU, and FLUSHES for a device with no float32
 * denormals.
 */
#include "kernels/primitives/args.h"

#pragma options FLUSHES FP64 GPU ON_DEVICE PTX UNIT_BYTES

#define CAT_(a, b) a##b
#define CAT(a, b) CAT_(a, b)
#define INLINE static inline __attribute__((always_inline))
#define GROUP_OF(size) __attribute__((reqd_work_group_size(size, 1, 1)))
#define UNROLLED(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)

#include "kernels/primitives/float64.h"

/* WIDE(float, 4) is float4, and WIDE(float, 1) is float. It works on function names too. */
#define WIDE(name, lanes) CAT(name, CAT(SUFFIX_, lanes))
#define SUFFIX_1
#define SUFFIX_2 2
#define SUFFIX_4 4
#define SUFFIX_8 8
#define SUFFIX_16 16
#define CONVERT(type, lanes) WIDE(CAT(convert_, type), lanes)
#define LANE(type, vector, lane) (((type *)&(vector))[lane])

/* For each tag: the type in memory, the type in a register that holds any of its values, the
 * integer as wide as that, its kind, and how its bits are read. */
#define TYPE_b8(pick) pick(uchar, int, int, SIGNED, BOOL)
#define TYPE_i8(pick) pick(char, int, int, SIGNED, PLAIN)
#define TYPE_i16(pick) pick(short, int, int, SIGNED, PLAIN)
#define TYPE_i32(pick) pick(int, int, int, SIGNED, PLAIN)
#define TYPE_i64(pick) pick(long, long, long, SIGNED, PLAIN)
#define TYPE_u8(pick) pick(uchar, uint, int, UNSIGNED, PLAIN)
#define TYPE_u16(pick) pick(ushort, uint, int, UNSIGNED, PLAIN)
#define TYPE_u32(pick) pick(uint, uint, int, UNSIGNED, PLAIN)
#define TYPE_u64(pick) pick(ulong, ulong, long, UNSIGNED, PLAIN)
#define TYPE_f16(pick) pick(ushort, float, int, FLOATING, HALF)
#define TYPE_f32(pick) pick(float, float, int, FLOATING, PLAIN)
#if FP64
#define TYPE_f64(pick) pick(double, double, long, FLOATING, PLAIN)
#else
#define TYPE_f64(pick) pick(float64, float64, long, FLOATING, PLAIN)
#endif
#define SIGNED 1
#define UNSIGNED 2
#define FLOATING 3

#define PICK_STORED(stored, value, mask, kind, coding) stored
#define PICK_VALUE(stored, value, mask, kind, coding) value
#define PICK_MASK(stored, value, mask, kind, coding) mask
#define PICK_KIND(stored, value, mask, kind, coding) kind
#define PICK_CODING(stored, value, mask, kind, coding) coding
#define STORED(tag) CAT(TYPE_, tag)(PICK_STORED)
#define VALUE(tag) CAT(TYPE_, tag)(PICK_VALUE)
#define MASK(tag) CAT(TYPE_, tag)(PICK_MASK)
#define KIND(tag) CAT(TYPE_, tag)(PICK_KIND)
#define CODING(tag) CAT(TYPE_, tag)(PICK_CODING)

#define DECODE_PLAIN(bits, lanes) (bits)
#define DECODE_BOOL(bits, lanes) min(bits, (uchar)1)
#define DECODE_HALF(bits, lanes) WIDE(vload_half, lanes)(0, (const half *)&(bits))
#define ENCODE_PLAIN(value, to) (*(to) = (value))
#define ENCODE_BOOL ENCODE_PLAIN
#define ENCODE_HALF(value, to) vstore_half(value, 0, (global half *)(to))
#define STORE(tag, value, to) CAT(ENCODE_, CODING(tag))(value, to)

/* A GPU moves a vector in one instruction only if it is known to be aligned, and its kernels make
 * sure that it is. A CPU does not mind, but PoCL's vload takes a vector in pieces. */
#define vstore(value, offset, to) ((to)[offset] = (value))
#define FETCH_ALIGNED(type, lanes, from) (*(global const WIDE(type, lanes) *)(from))
#define FETCH_UNALIGNED(type, lanes, from)                                                         \
    ({                                                                                             \
        typedef WIDE(type, lanes) loose __attribute__((aligned(sizeof(type))));                    \
        *(global const loose *)(from);                                                             \
    })

/* A float's value as a double, from its bits if it is a denormal. */
#define UNFLUSHED(type, bits, value)                                                               \
    ((bits) & 0x7f800000                                                                           \
         ? (value)                                                                                 \
         : (type)((bits) & 0x7fffff) * ((bits) >> 31 ? -0x1p-100f : 0x1p-100f) * 0x1p-49f)

/* Defines `name`, which reads `lanes` elements and converts them to `type`. */
#define DEFINE_LOAD(name, tag, type, lanes, fetch)                                                 \
    INLINE WIDE(type, lanes) name(global const STORED(tag) * from)                                 \
    {                                                                                              \
        const WIDE(STORED(tag), lanes) bits = fetch(STORED(tag), lanes, from);                     \
        WIDE(type, lanes) values = CONVERT(type, lanes)(CAT(DECODE_, CODING(tag))(bits, lanes));   \
        if (FLUSHES && KIND(tag) == FLOATING && sizeof(STORED(tag)) == 4 && sizeof(type) == 8)     \
            UNROLLED (lane, lanes)                                                                 \
                LANE(type, values, lane) =                                                         \
                    UNFLUSHED(type, LANE(uint, bits, lane), LANE(type, values, lane));             \
        return values;                                                                             \
    }

/* The same for one element, as a float64. */
#if FP64
#define DEFINE_LOAD_64(name, tag) DEFINE_LOAD(name, tag, double, 1, FETCH_ALIGNED)
#else
#define DEFINE_LOAD_64(name, tag)                                                                  \
    INLINE float64 name(global const STORED(tag) * from)                                           \
    {                                                                                              \
        const STORED(tag) bits = *from;                                                            \
        return F64((VALUE(tag))CAT(DECODE_, CODING(tag))(bits, 1));                                \
    }
#endif

/* UNIT is an opaque run of UNIT_BYTES, for kernels that only move data. */
#define UNIT CAT(UNIT_OF_, UNIT_BYTES)
#define UNIT_OF_1 uchar
#define UNIT_OF_2 ushort
#define UNIT_OF_4 uint
#define UNIT_OF_8 uint2
#define UNIT_OF_16 uint4
#define UNIT_OF_32 uint8

/* Hints for CPUs, which are Clang's own. A streaming store does not read its cache line first. */
#if !GPU && defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
#define PREFETCH(address) __builtin_prefetch((const void *)(size_t)(address), 0, 2)
#define STREAM(value, to) __builtin_nontemporal_store(value, to)
#else
#define PREFETCH(address)
#define STREAM(value, to) (*(to) = (value))
#endif

/* How many vectors of 64 bytes a CPU's registers hold. */
#if defined(__AVX512F__) && !GPU
#define VECTOR_REGISTERS 32
#else
#define VECTOR_REGISTERS 8
#endif

/* For a kernel that reads straight through memory, and is now at `address`. */
#define AHEAD_BYTES 4096
#define LOOK_AHEAD(address) PREFETCH((global const char *)(address) + AHEAD_BYTES)
