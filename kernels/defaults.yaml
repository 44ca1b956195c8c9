# Launch parameters by kind of device, embedded at build time. A key is `cpu`, `gpu`, `intel` for
# its GPUs, or an NVIDIA compute capability, and then the start of a class of jobs as `tune` names it.
# Later lines win, and a knob that no line sets has the first value in its variant's table.

# Server cores with AVX-512, under PoCL.
cpu distance lanes: block=1024
cpu reduce lanes: parts=8
cpu reblock rows: item_kib=128
cpu stencil turned: down=16 across=256 tile_kib=256
cpu stencil rows: planes=32 cells=8192

# Any GPU. The tree's, eval's and the wide Laplacian's are the best on an H200. The rest are not measured: they ask for
# plenty of small groups, which most like.
gpu nearest tree: width=8 group=64 packet=32
gpu knn tree: width=8 group=64 packet=32
gpu radius tree: width=8 group=64
gpu dbscan tree: width=8 group=64
gpu reduce wide: groups=8 depth=4
gpu stencil pencil: planes=8 across=32
gpu stencil pencil order8 laplacian: planes=4 group=128 rows=2
gpu eval blocks: planes=2 rounds=4
gpu eval blocks order8: group=128 planes=4 rounds=1

# Intel's GPUs: the most that their compiler keeps in registers.
intel reduce wide: depth=2
intel stencil pencil: rows=1

# The H100 and H200.
sm_90 knn warpgroups k32: segment=2048
sm_90 nearest warpgroups wide: segment=128
sm_90 knn warpgroups wide: segment=128
sm_90 kmeans warpgroups wide: segment=128
sm_90 cluster_sums warpgroups wide: segment=128
sm_90 reduce wide: groups=4 depth=4
sm_90 reduce wide whole: groups=8 depth=8
sm_90 stencil pencil: planes=4 across=32
sm_90 stencil pencil order8: group=128 across=16 lead=3
sm_90 stencil pencil order8 laplacian: across=32 lead=2
sm_90 stencil brick order8: tile_x=8 tile_z=2
