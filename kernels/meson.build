kernel_files = files(
  'addressing.h',
  'distance/lanes.cl',
  'distance/metric.h',
  'distance/plain.cl',
  'distance/prepare.cl',
  'distance/stream.cl',
  'distance/tiled.cl',
  'element.h',
  'gather.cl',
  'reblock/bricks.h',
  'reblock/plain.cl',
  'reblock/rows.cl',
  'reblock/slabs.cl',
  'reduce/collectives.cl',
  'reduce/lanes.cl',
  'reduce/merge.h',
  'reduce/pass.h',
  'reduce/summary.h',
  'reduce/team.h',
  'reduce/teams.cl',
  'warp.h',
)

kernels = declare_dependency(
  sources: custom_target(
    input: kernel_files,
    output: ['kernels.c', 'kernels.h'],
    command: [
      python,
      files('../tools/embed_kernels.py'),
      meson.project_source_root(),
      '@OUTPUT@',
      '@INPUT@',
    ],
  ),
)
