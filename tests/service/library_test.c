/* libgcompute, against the daemon that test_library.py names in GCOMPUTE_SOCKET. */
#include "tests/unit/unit.h"

#include <gcompute.h>
#include <stdlib.h>

static gc_request *sum_of(gc_client *client, const int32_t *values, int64_t count)
{
    gc_request *request = gc_request_new(client, "reduce");
    gc_set_array(request, "input", "int32", 1, &count, values);
    gc_set_texts(request, "ops", (const char *[]){"sum"}, 1);
    return request;
}

static void pipelined_requests_get_their_own_replies(void **client)
{
    enum { COUNT = 600 }; /* more than the daemon takes from a connection at once */
    static int32_t values[16384];
    gc_request *requests[COUNT];
    for (int i = 0; i < 16384; i++)
        values[i] = i;
    for (int i = 0; i < COUNT; i++)
        assert_int_equal(gc_send(requests[i] = sum_of(*client, values, 16384 - i)), 0);
    for (int i = COUNT - 1; i >= 0; i--) {
        assert_int_equal(gc_int(gc_get(gc_wait(requests[i]), "sum")),
                         (16384 - i) * (16383 - i) / 2);
        gc_request_free(requests[i]);
    }
}

static void a_request_sent_again_sees_new_data(void **client)
{
    enum { COUNT = 1 << 20 };
    int32_t *kinds[] = {calloc(COUNT, 4), gc_shared_alloc(*client, (size_t)COUNT * 4)};
    for (int kind = 0; kind < 2; kind++) {
        gc_request *request = sum_of(*client, kinds[kind] + 1, COUNT - 1);
        for (int value = -1; value < 2; value++) {
            for (int i = 0; i < COUNT; i++)
                kinds[kind][i] = value;
            assert_int_equal(gc_int(gc_get(gc_call(request), "sum")), value * (COUNT - 1));
        }
        gc_request_free(request);
    }
    free(kinds[0]);
    gc_shared_free(*client, kinds[1]);
}

static void an_output_too_large_for_a_message_comes_back(void **client)
{
    enum { ROWS = 4200 };
    static float line[ROWS];
    for (int i = 0; i < ROWS; i++)
        line[i] = (float)i;
    gc_request *request = gc_request_new(*client, "distance");
    gc_set_array(request, "points", "float32", 2, (int64_t[]){ROWS, 1}, line);
    gc_set_array(request, "centroids", "float32", 2, (int64_t[]){ROWS, 1}, line);
    for (int round = 0; round < 2; round++) {
        const gc_value *data = gc_get(gc_call(request), "distance.data");
        assert_int_equal(gc_length(data), sizeof(float) * ROWS * ROWS);
        assert_true(((const float *)gc_bytes(data))[ROWS * ROWS - 4] == 9);
    }
    gc_request_free(request);
}

static void an_array_grows_and_gives_an_answer_of_unknown_size(void **client)
{
    enum { ROWS = 2900 }; /* whose pairs are more than a message holds */
    static float line[ROWS];
    for (int i = 0; i < ROWS; i++)
        line[i] = (float)i;
    for (size_t half = 0; half < 2; half++) {
        gc_request *request = gc_request_new(*client, half ? "append" : "put");
        gc_set_text(request, "name", "line");
        gc_set_array(request, "array", "float32", 2, (int64_t[]){ROWS / 2, 1},
                     line + half * ROWS / 2);
        assert_int_equal(gc_int(gc_at(gc_get(gc_call(request), "shape"), 0)), ROWS / 2 << half);
        gc_request_free(request);
    }
    gc_request *request = gc_request_new(*client, "radius");
    gc_set_text(request, "queries", "line");
    gc_set_text(request, "points", "line");
    gc_set_real(request, "radius", ROWS);
    const gc_value *index = gc_get(gc_call(request), "index.data");
    assert_int_equal(gc_length(index), sizeof(int64_t) * ROWS * ROWS);
    assert_int_equal(((const int64_t *)gc_bytes(index))[ROWS * ROWS - 2], 1);
    gc_request_free(request);
}

static void failures_have_a_code_and_a_message(void **client)
{
    gc_request *request = sum_of(*client, (int32_t[]){1}, 1);
    gc_set_int(request, "axis", 3);
    assert_null(gc_call(request));
    assert_string_equal(gc_error_code(*client), "invalid");
    assert_string_equal(gc_error_message(*client), "axis 3 is out of range for shape [1]");
    gc_set_grid(request, "ops", (int64_t[]){1, 1, 1});
    assert_null(gc_call(request));
    assert_string_equal(gc_error_message(*client), "ops: call gc_set_array first");
    gc_request_free(request);

    gc_client *lost = gc_client_new("/nowhere/socket");
    assert_int_equal(gc_client_connect(lost), -1);
    assert_string_equal(gc_error_code(lost), "unreachable");
    gc_client_free(lost);
}

static void refuses_ops_and_goes_on(gc_client *client, size_t count)
{
    const char **ops = calloc(count, sizeof *ops);
    for (size_t i = 0; i < count; i++)
        ops[i] = "sum";
    gc_request *request = sum_of(client, (int32_t[]){7}, 1);
    gc_set_texts(request, "ops", ops, count);
    assert_int_equal(gc_send(request), 0);
    assert_null(gc_wait(request));
    assert_string_equal(gc_error_code(client), "too_large");
    gc_set_texts(request, "ops", ops, 1);
    assert_int_equal(gc_int(gc_get(gc_call(request), "sum")), 7);
    gc_request_free(request);
    free((void *)ops);
}

static void a_message_is_refused_whole(void **client)
{
    refuses_ops_and_goes_on(*client, 5000);
}

static void a_message_is_refused_halfway(void **client)
{
    refuses_ops_and_goes_on(*client, 1 << 20); /* more than a socket holds */
}

static int open_client(void **client)
{
    return gc_client_connect(*client = gc_client_new(NULL));
}

static int close_client(void **client)
{
    gc_client_free(*client);
    return 0;
}

/* An argument names the one test to run. */
int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pipelined_requests_get_their_own_replies),
        cmocka_unit_test(a_request_sent_again_sees_new_data),
        cmocka_unit_test(an_output_too_large_for_a_message_comes_back),
        cmocka_unit_test(an_array_grows_and_gives_an_answer_of_unknown_size),
        cmocka_unit_test(failures_have_a_code_and_a_message),
        cmocka_unit_test(a_message_is_refused_whole),
        cmocka_unit_test(a_message_is_refused_halfway),
    };
    cmocka_set_test_filter(argc > 1 ? argv[1] : "*");
    return cmocka_run_group_tests(tests, open_client, close_client);
}
