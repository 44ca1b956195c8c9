#include "daemon/jobs/fair_queue.h"
#include "tests/unit/unit.h"

static void priority_first_then_users_in_turn(void **state)
{
    static struct job jobs[] = {
        {.user = 1, .options.priority = GC_LOW, .weight = SHORT},
        {.user = 1, .options.priority = GC_NORMAL, .weight = SHORT},
        {.user = 1, .options.priority = GC_NORMAL, .weight = SHORT},
        {.user = 1, .options.priority = GC_NORMAL, .weight = SHORT},
        {.user = 2, .options.priority = GC_NORMAL, .weight = SHORT},
        {.user = 2, .options.priority = GC_HIGH, .weight = SHORT},
        {.user = 3, .options.priority = GC_HIGH, .weight = LONG},
    };
    struct fair_queue queue;
    struct gc_error err;
    fair_queue_init(&queue);
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        assert_int_equal(fair_queue_push(&queue, &jobs[i], &err), 0);
    fair_queue_remove(&queue, &jobs[2]);

    static const int order[] = {5, 1, 4, 3, 0};
    for (size_t i = 0; i < COUNT_OF(order); i++)
        assert_ptr_equal(fair_queue_pop(&queue, ANY_PRIORITY(SHORT)), &jobs[order[i]]);
    assert_null(fair_queue_pop(&queue, ANY_PRIORITY(SHORT)));
    assert_null(fair_queue_pop(&queue, (unsigned[]){LONG, LONG, SHORT}));
    assert_ptr_equal(fair_queue_pop(&queue, ANY_PRIORITY(SHORT | LONG)), &jobs[6]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(priority_first_then_users_in_turn)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
