/* cc column_sums.c $(pkg-config --cflags --libs gcompute) */
#include <gcompute.h>
#include <stdio.h>

int main(void)
{
    const float table[3][2] = {{1, 10}, {2, 20}, {3.5F, 30}};
    gc_client *client = gc_client_new(NULL);
    gc_request *request = gc_request_new(client, "reduce");
    gc_set_array(request, "input", "float32", 2, (int64_t[]){3, 2}, table);
    gc_set_texts(request, "ops", (const char *[]){"sum"}, 1);
    gc_set_int(request, "axis", 0);

    const gc_value *result = gc_call(request);
    const double *sums = gc_bytes(gc_get(result, "sum.data"));
    if (sums)
        printf("%g %g on %s\n", sums[0], sums[1], gc_text(gc_get(result, "device")));
    else
        fprintf(stderr, "%s: %s\n", gc_error_code(client), gc_error_message(client));
    gc_request_free(request);
    gc_client_free(client);
    return sums ? 0 : 1;
}
