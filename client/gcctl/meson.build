gcctl_sources = files(
  'arguments.c',
  'autostart.c',
  'call.c',
  'command.c',
  'comparison.c',
  'doctor.c',
  'explain.c',
  'formats/array.c',
  'formats/catalogue.c',
  'formats/choice.c',
  'formats/columns.c',
  'formats/converted.c',
  'formats/npy.c',
  'formats/ply.c',
  'formats/png.c',
  'formats/raw.c',
  'formats/read.c',
  'formats/safetensors.c',
  'formats/text/header.c',
  'formats/text/number.c',
  'formats/text/rows.c',
  'formats/text/table.c',
  'formats/text/text.c',
  'formats/text/words.c',
  'formats/vecs.c',
  'formats/write.c',
  'grid.c',
  'help.c',
  'json.c',
  'options.c',
  'output.c',
  'print.c',
  'prometheus.c',
  'records.c',
  'report.c',
  'studies/box.c',
  'studies/bricks.c',
  'studies/centroid.c',
  'studies/collectives.c',
  'studies/shuffle.c',
  'studies/study.c',
  'trace.c',
)

gcctl_libraries = [proto, gcompute, libraries['jansson'], libraries['libpng'], libraries['csv']]
gcctl = declare_dependency(
  link_with: static_library('gcctl', gcctl_sources, dependencies: gcctl_libraries),
  dependencies: gcctl_libraries,
)

converter = declare_dependency(sources: files('converters/converter.c', 'formats/choice.c'), dependencies: proto)
unpack_sources = files('converters/unpack.c')
hdf5_sources = files('converters/conventions.c', 'converters/datasets.c', 'converters/hdf5.c')
