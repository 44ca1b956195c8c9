project(
  'gcompute',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=0.61',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DGC_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wshadow',
    '-Wvla',
    '-Wstrict-prototypes',
    '-Wmissing-prototypes',
    '-Wno-unused-parameter', # callbacks and table entries share signatures
    '-Wno-missing-field-initializers', # what an initialiser leaves out is meant to be zero
  ),
  language: 'c',
)

root = include_directories('.')
python = find_program('python3')
libm = cc.find_library('m')
msgpack = dependency('msgpack-c', 'msgpack')

subdir('proto')
subdir('kernels')
subdir('daemon')
subdir('client')

# Side by side, here as when installed, so that gcctl can start the daemon.
executable('gcomputed', 'daemon/main.c', dependencies: daemon, install: true)
executable('gcctl', 'client/gcctl/main.c', dependencies: gcctl, install: true)

executable('small_jobs', 'bench/small_jobs.c', dependencies: [gcompute, dependency('threads')], include_directories: root)

subdir('etc')
subdir('tests')
