library_sources = files(
  'client.c',
  'request.c',
  'settings.c',
  'shared.c',
  'value.c',
)

if for_wheel
  gcompute = declare_dependency(link_with: static_library('gcompute', library_sources, dependencies: proto), include_directories: '.')
  subdir_done()
endif

libgcompute = shared_library(
  'gcompute',
  library_sources,
  dependencies: proto,
  gnu_symbol_visibility: 'hidden',
  version: meson.project_version(),
  install: true,
)
install_headers('gcompute.h')
import('pkgconfig').generate(libgcompute, description: 'Client for the gcomputed compute daemon')

gcompute = declare_dependency(link_with: libgcompute, include_directories: '.')
