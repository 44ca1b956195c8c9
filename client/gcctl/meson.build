gcctl_sources = files(
  'arguments.c',
  'autostart.c',
  'command.c',
  'formats/lines.c',
  'formats/npy.c',
  'formats/number.c',
  'formats/read.c',
  'formats/table.c',
  'formats/text.c',
  'formats/vecs.c',
  'formats/write.c',
  'grid.c',
  'help.c',
  'json.c',
  'output.c',
  'print.c',
)

gcctl_libraries = [proto, gcompute, dependency('jansson'), cc.find_library('csv')]
gcctl = declare_dependency(
  link_with: static_library('gcctl', gcctl_sources, dependencies: gcctl_libraries),
  dependencies: gcctl_libraries,
)
