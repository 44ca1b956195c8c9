# Launch parameters by kind of device, embedded at build time. A key is `cpu`, `gpu` or an NVIDIA
# compute capability, and then the start of a class of jobs as `tune` names it. Later lines win, and
# a knob that no line sets has the first value in its variant's table.

# Server cores with AVX-512, under PoCL.
cpu distance lanes: block=1024
cpu reduce lanes: parts=8
cpu reblock rows: item_kib=128
cpu stencil rows: planes=32 cells=8192

# Any GPU. These are not measured: they ask for plenty of small groups, which suits most.
gpu reduce wide: groups=8 depth=4
gpu stencil pencil: planes=8 across=32

# The H100 and H200.
sm_90 reduce wide: groups=4 depth=4
