/* A 2D array as a picture, with its first axis down. */
#include "client/gcctl/formats/reader.h"

#include <math.h>
#include <png.h>

#define SHADES 255 /* and one more colour, for what is not finite */

/* Evenly spaced, from dark to light; and from blue through white to red. */
static const uint8_t rising[][3] = {
    {30, 10, 70}, {50, 80, 150}, {30, 150, 140}, {120, 200, 80}, {255, 235, 60}};
static const uint8_t signs[][3] = {
    {20, 50, 130}, {90, 150, 210}, {245, 245, 245}, {230, 130, 90}, {150, 20, 30}};

struct picture_range picture_range(const struct gc_layout *layout, const void *data)
{
    struct picture_range range = {INFINITY, -INFINITY};
    for (uint64_t i = 0; i < gc_layout_count(layout); i++) {
        const long double value = gc_dtype_read(layout->dtype, data, i);
        range.has_others |= !isfinite(value);
        range.low = isfinite(value) && value < range.low ? value : range.low;
        range.high = isfinite(value) && value > range.high ? value : range.high;
    }
    if (range.low > range.high)
        range.low = range.high = 0;
    if ((range.has_both_signs = fminl(-range.low, range.high) > 0.05L * (range.high - range.low)))
        range.low = -(range.high = fmaxl(-range.low, range.high));
    return range;
}

WRITER(png_write)
{
    const struct gc_layout *layout = &array->layout;
    const struct picture_range range = picture_range(layout, array->data);
    const uint8_t(*stops)[3] = range.has_both_signs ? signs : rising;
    uint8_t colours[SHADES + 1][3] = {{0}};
    for (int shade = 0; shade < SHADES; shade++) {
        const double place = 4.0 * shade / (SHADES - 1);
        const int stop = place < 3 ? (int)place : 3;
        for (int c = 0; c < 3; c++)
            colours[shade][c] = (uint8_t)lround(
                stops[stop][c] + (place - stop) * (stops[stop + 1][c] - stops[stop][c]));
    }
    AUTO_FREE uint8_t *pixels = malloc(gc_layout_count(layout));
    for (uint64_t i = 0; pixels && i < gc_layout_count(layout); i++) {
        const long double value = gc_dtype_read(layout->dtype, array->data, i);
        const long double share =
            range.high > range.low ? (value - range.low) / (range.high - range.low) : 0;
        pixels[i] = isfinite(value) ? (uint8_t)lroundl(share * (SHADES - 1)) : SHADES;
    }
    png_image image = {.version = PNG_IMAGE_VERSION,
                       .width = layout->shape[1],
                       .height = layout->shape[0],
                       .format = PNG_FORMAT_RGB_COLORMAP,
                       .colormap_entries = SHADES + 1};
    if (!pixels || !png_image_write_to_stdio(&image, file, 0, pixels, 0, colours))
        (void)fgetc(file); /* which marks the stream as failed, since it is open to write */
}
