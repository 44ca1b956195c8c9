# Where `auto` uses each variant, embedded at build time. Of the variants that can run a job, it takes
# the first in its op's list whose condition holds. A variant with no line runs only when it is named.
#
# A key is `any`, `cpu`, `gpu` or an NVIDIA compute capability such as `sm_90`, then a family and a
# variant. Later lines win. A condition has `or`, `and`, `not`, `<`, `<=`, `>`, `>=`, `+`, `*`, `/`,
# `floor`, `ceil`, parentheses, numbers and `always`. It may name the family's features, which are
# listed below; the device's compute `units` and memory `budget`, and whether it has a `byte_dot`
# instruction; whether the job `repeats`; and another variant, which is true if that can run the job and
# its own condition holds.
#
# The lines for GPUs are fitted to an H100, and those for CPUs to a core with AVX-512.

# distance: the rows of `points` and of `centroids`, the `few` and the `many` of those two, their
# `columns`, and whether the points are `column_major`.
gpu distance band: few > 2 and few <= 48 and many >= 256 * units
# With so few rows on one side, reading the other side is what takes the time.
gpu distance stream: few <= 16 or few <= 32 and not (tensor and points > centroids and not column_major)
# With fewer columns too many cells cancel, and with less work the packing is not repaid.
gpu distance split: columns >= 48 and few >= 128 and few * many * columns >= 2e9
# With fewer columns, writing the table is what takes the time.
gpu distance tensor: columns >= 16
gpu distance tiled: always
cpu distance lanes: always
any distance plain: always

# search, which is also kmeans and cluster_sums: `queries`, base `rows`, `columns`, `k` (0 by
# radius), the `real_bytes` of the queries' float type, whether the base is `resident`, and whether the
# space is `periodic`.
#
# In a tree, each two more columns of uniform points take about four times the rows before it pays.
# Building one costs about as much as screening for 900 queries, and is repaid if it stays. Its walk
# is also a cheaper way than settling to get several neighbours. Over 8192 resident rows, up to 256
# queries must get one choice, which goes by `k` only as knn_join knows, since jobs that share a pass get
# the bits of one alone.
cpu search tree: >-
  periodic or (k <= 1024 and columns <= 4 and rows >= 2048 or k <= 32 and (
  columns <= 6 and rows > 8192 or columns <= 8 and rows >= 65536 or columns <= 10 and rows >= 1e6
  or columns <= 8 and rows >= 256 and rows <= 8192 and k >= 6))
  and (resident and rows > 8192 or queries * (rows + 2000 * k) >= 900 * rows + 3e6)
# On a GPU a walk in 5 columns or more takes milliseconds however few the queries are, and from 8
# columns tensor cores screen a million rows faster.
gpu search tree: >-
  periodic or k <= 1024 and columns <= 4 and rows >= 8192
  and (resident and rows >= 65536 or queries * rows >= 6000 * rows + 4e8)
  or k <= 32 and queries >= 8192 and queries * rows >= 4e9
  and (columns <= 6 and rows >= 32768 or columns <= 7 and rows >= 1e6
  or columns <= 8 and rows >= 4e6 and queries >= 32768)
# The two sides are a query's costs. The other screens take less arithmetic, and a product's is always
# float32; but their tiles are of 64 rows, and they pack and settle queries.
cpu search lanes: >-
  queries >= 16 and rows * (floor (1.5 * columns) + 4) * real_bytes / 4
  <= 64 * ceil (rows / 64) * (columns + 5) + 20 * columns + 3500
# A band has the whole base to get through, so either there are enough to fill the device, or that is
# quick. Tensor cores cost about the same for any few rows, but a search that repeats gives them the
# queries in half the bytes.
gpu search band: >-
  (queries >= 128 * units or columns <= 32 and rows <= 1024) and (
  not tensor and (columns > 3 or rows <= 512 or queries < 128 * units) and not (tiled and rows > 128)
  or tensor and columns <= 32 and rows * (columns + 5) <= 1100
  or tensor and columns > 32 and rows <= 16 and not (repeats and columns <= 256))
# Bytes are a half or a quarter of what the other screens read, which repays packing them only if they
# stay. With more queries arithmetic binds, and then they need an instruction of their own.
gpu search quantised: >-
  not repeats and columns >= 32 and rows * columns >= 2e7 and not quantised_warpgroups
  and (resident and queries <= 8 or byte_dot and not tensor and queries >= 4)
# In a small base, settling by a list is repaid only if it has many values, and rows for each neighbour.
cpu search quantised_lanes: >-
  not repeats and columns >= 32 and (resident and queries <= 4 and rows >= 512
  or byte_dot and queries >= 4 and (rows >= 8192
  or resident and k >= 1 and rows * columns >= 2.5e5 and rows >= 320 + 160 * k))
# With many queries, ranking the scores takes longer than a product of fewer columns, and judging does
# with a larger k.
gpu search quantised_warpgroups: >-
  not repeats and rows >= 65536 and (columns > 256 and k <= 64 and (resident or queries > 8)
  or resident and queries <= 64 and columns >= 128 and rows * columns >= 2e7 and (k <= 64 or queries <= 8))
# In few dimensions neighbours are so near that a half's rounding would hide them.
gpu search warpgroups: columns >= 8
gpu search tensor: columns >= 8
# A block has 128 queries, and local memory only pays if the columns outweigh the ranking.
gpu search tiled: columns >= 8 and queries >= 32
# With fewer columns the product saves little and settles more. On a CPU, with fewer queries, packing
# the base costs more than judging it, unless it stays packed.
gpu search product: columns >= 5 or not direct
cpu search product: (queries >= 4 or resident and rows >= 512) and (columns >= 5 or not direct)
gpu search direct: always
cpu search direct: queries >= 4 or resident and rows >= 512
any search plain: always

# reduce: the axis's `length`, how many rows are `folded` into one of whole vectors, and whether the
# input is many `small_slabs`.
gpu reduce wide: always
# With only a few values to each lane, merging the lanes costs more than the lanes save.
cpu reduce lanes: small_slabs or folded <= 1 or length >= 4 * folded
any reduce plain: always

any reblock turned: always
gpu reblock slabs: always
cpu reblock rows: always
any reblock plain: always

# stencil: its `order`, the input's `components` and `bytes`, how many `inputs` go into one output
# field, and whether it is bricks whose rows, and the grid's, come `in_fours`.
cpu stencil turned: always
# A wide stencil over alternating components costs more than a copy, if there is room for one.
gpu stencil turned: order <= 2 or components <= 1 or bytes > budget / 4
# A wide halo is several times its tile, and marching reads less of it, while its lines fit registers.
gpu stencil pencil: not brick or in_fours and order > 2 and (order <= 4 or inputs <= 1)
gpu stencil brick: always
cpu stencil rows: always
any stencil plain: always

# expression: the `bytes` that all its steps move, and the `turned_bytes` of inputs in bricks or F order;
# the `step_bytes` and `step_flops` of one step; and the first output's last `rows` and `columns`.
# Tiles that overlap do more arithmetic, which pays only where memory binds and they are half full.
gpu expression temporal: >-
  step_bytes >= 3e7 and step_flops <= 5 * step_bytes
  and 2 * rows * columns >= 22 * ceil (rows / 22) * 64 * ceil (columns / 64)
gpu expression blocks: always
# A copy does not pay for a slice of an input, or for a program more where the job is small.
cpu expression turned: bytes >= 1e6 and bytes >= turned_bytes
cpu expression rows: always
any expression plain: always

any transfer plain: always
