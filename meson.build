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
    # These three hold a launch's arguments to its kernel's parameters.
    '-Werror=override-init',
    '-Werror=int-conversion',
    '-Werror=incompatible-pointer-types',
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

# Side by side, here as when installed, so that gcctl can start the others.
executable('gcomputed', 'daemon/main.c', dependencies: daemon, install: true)
executable('gcctl', 'client/gcctl/main.c', dependencies: gcctl, install: true)
executable('gcctl-unpack', unpack_sources, dependencies: [converter, dependency('libarchive'), dependency('zlib')], install: true)
hdf5 = dependency('hdf5', method: 'pkg-config', version: '>=1.10', include_type: 'system', required: get_option('hdf5'))
if hdf5.found()
  executable('gcctl-hdf5', hdf5_sources, dependencies: [converter, hdf5], install: true)
endif

executable('small_jobs', 'bench/small_jobs.c', dependencies: [gcompute, dependency('threads')], include_directories: root)

subdir('etc')
subdir('tests')
