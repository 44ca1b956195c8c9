/* Rows as bytes, with a scale each. A value is its byte times the scale.
 *
 * A query is `words` words of signed bytes, then its scale, then minus 128 times the sum of its
 * bytes. The base is in tiles, each of which is [run of RUN_WORDS words][row][word] and then each
 * row's scale. Its bytes have 128 added, since the instructions take one side unsigned. */
#include "kernels/search/search.h"

#pragma options RUN_WORDS

#define QUERY_WORDS(words) ((words) + QUANTISED_QUERY_EXTRA / 4)
#define TILE_WORDS(words, tile_rows) (((ulong)(words) + 1) * (tile_rows))

INLINE ulong place_in_tile(uint tile_rows, uint row, uint word)
{
    return ((ulong)(word / RUN_WORDS) * tile_rows + row) * RUN_WORDS + word % RUN_WORDS;
}

/* A lane of a warpgroup loads 16 bytes of a query, and multiplies a word of each of four runs. */
INLINE uint place_in_query(uint tile_rows, uint word)
{
    return tile_rows == TILE_ROWS ? word / 16 * 16 + word % 4 * 4 + word / 4 % 4 : word;
}
