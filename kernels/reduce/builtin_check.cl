/* out = the sum of the first three values and the largest of the next three, by the driver's own
 * collectives. Some drivers pass floats through integers here. One group of three. */
kernel void check_collectives(global const float *in, global float *out)
{
    const size_t id = get_local_id(0);
    const float sum = work_group_reduce_add(in[id]), largest = work_group_reduce_max(in[3 + id]);
    if (id == 0) {
        out[0] = sum;
        out[1] = largest;
    }
}
