project(
  'gcompute',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=0.61',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'],
)

# meson-python builds the wheel, with the programs inside the package.
for_wheel = get_option('wheel')
if for_wheel
  subdir('client/python')
  if not has_programs
    subdir_done()
  endif
endif

add_languages('c', native: false)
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

# Each library's names for pkg-config, by the package of Debian and Ubuntu that has it.
libraries = {}
missing = []
foreach package, names : {
  'ocl-icd-opencl-dev': ['OpenCL'],
  'libuv1-dev': ['libuv'],
  'libmsgpack-dev': ['msgpack-c', 'msgpack'],
  'libyaml-dev': ['yaml-0.1'],
  'libjansson-dev': ['jansson'],
  'libcsv-dev': ['csv'],
  'libarchive-dev': ['libarchive'],
  'libpng-dev': ['libpng'],
  'zlib1g-dev': ['zlib'],
}
  library = dependency(names, method: 'pkg-config', required: false)
  if not library.found() and names[0] in ['OpenCL', 'csv'] # which may come with no .pc file
    library = cc.find_library(names[0], has_headers: names[0] == 'csv' ? 'csv.h' : 'CL/cl.h', required: false)
  endif
  libraries += {names[0]: library}
  missing += library.found() ? [] : package
endforeach
if missing.length() > 0
  error(
    'gcompute needs pkg-config and these packages, or their equivalents: ' + ' '.join(missing) +
    (for_wheel ? '. For the Python client alone, give pip -Csetup-args=-Ddaemon=disabled' : ''),
  )
endif
msgpack = libraries['msgpack-c']

subdir('proto')
subdir('kernels')
subdir('daemon')
subdir('client')

# Side by side, here as when installed, so that gcctl can start the others.
program = {'install': true, 'install_dir': for_wheel ? package_folder / 'bin' : get_option('bindir')}
executable('gcomputed', 'daemon/main.c', dependencies: daemon, kwargs: program)
executable('gcctl', 'client/gcctl/main.c', dependencies: gcctl, kwargs: program)
executable('gcctl-unpack', unpack_sources, dependencies: [converter, libraries['libarchive'], libraries['zlib']], kwargs: program)
hdf5 = dependency('hdf5', method: 'pkg-config', version: '>=1.10', include_type: 'system', required: get_option('hdf5'))
if hdf5.found()
  executable('gcctl-hdf5', hdf5_sources, dependencies: [converter, hdf5], kwargs: program)
endif

if for_wheel
  subdir('client/python/launchers')
  subdir_done()
endif

executable('small_jobs', 'bench/small_jobs.c', dependencies: [gcompute, dependency('threads')], include_directories: root)

subdir('etc')
subdir('tests')
