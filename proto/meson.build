proto_sources = files(
  'address.c',
  'array.c',
  'discovery.c',
  'dtype.c',
  'error.c',
  'eval.c',
    'field.c',
    'syntax.c',
  'frame.c',
  'layout.c',
  'methods.c',
  'npy.c',
  'pack.c',
  'unpack.c',
)

proto = declare_dependency(
  link_with: static_library(
    'proto',
    proto_sources,
    include_directories: root,
    dependencies: msgpack,
    gnu_symbol_visibility: 'hidden',
  ),
  include_directories: root,
  dependencies: [msgpack, libm],
)
