#include "proto/dtype.h"
#include "proto/frame.h"
#include "tests/unit/unit.h"

#include <math.h>
#include <msgpack.h>

static void frames_end_where_msgpack_says(void **state)
{
    unsigned short seed[3] = {1};
    int whole = 0;
    for (int round = 0; round < 200000; round++) {
        /* Mostly small numbers, so that lengths are often short enough to be met. */
        char bytes[48];
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = (char)(i && nrand48(seed) % 4 ? nrand48(seed) % 3 : nrand48(seed));
        struct gc_frame frame = {0};
        struct gc_error err;
        int rc = 0;
        size_t size = 0;
        while (rc == 0 && size < sizeof bytes)
            rc = gc_frame_scan(&frame, bytes, ++size, 100, &err);
        if (rc <= 0)
            continue;
        msgpack_unpacked message;
        msgpack_unpacked_init(&message);
        size_t used = 0;
        assert_int_equal(msgpack_unpack_next(&message, bytes, sizeof bytes, &used),
                         MSGPACK_UNPACK_SUCCESS);
        assert_int_equal(used, frame.size);
        assert_int_equal(used, size);
        msgpack_unpacked_destroy(&message);
        whole++;
    }
    assert_true(whole > 100000);
}

static void huge_claims_are_refused_from_their_header(void **state)
{
    static const char *const headers[] = {"\xdd\xff\xff\xff\xff", "\xdf\xff\xff\xff\xff",
                                          "\xc6\x04\x01\x01\x01"};
    struct gc_error err;
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        assert_int_equal(
            gc_frame_scan(&(struct gc_frame){0}, headers[i], 5, GC_MAX_REQUEST_OBJECTS, &err),
            GC_ERR_TOO_LARGE);
}

static void every_half_survives_a_round_trip(void **state)
{
    for (unsigned bits = 0; bits < 65536; bits++) {
        uint16_t half = (uint16_t)bits, again;
        const long double value = gc_dtype_read(GC_FLOAT16, &half, 0);
        gc_dtype_write(GC_FLOAT16, &again, 0, value);
        assert_true(isnan(value) ? (bits & 0x7fff) > 0x7c00 : again == half);
    }
    assert_true(gc_dtype_read(GC_FLOAT16, &(uint16_t){0x7bff}, 0) == 65504);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_end_where_msgpack_says),
        cmocka_unit_test(huge_claims_are_refused_from_their_header),
        cmocka_unit_test(every_half_survives_a_round_trip),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
