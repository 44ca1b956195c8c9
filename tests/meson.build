if get_option('fuzzers')
  foreach name : ['request', 'config', 'expression', 'kept', 'npy', 'vecs', 'text', 'ply', 'safetensors']
    executable(
      f'fuzz_@name@',
      f'fuzz/@name@.c',
      dependencies: [daemon, gcctl],
      link_args: '-fsanitize=fuzzer',
    )
  endforeach
  subdir_done()
endif

cmocka = dependency('cmocka', required: false)
if not cmocka.found()
  subdir_done()
endif

foreach name : ['proto', 'fair_queue', 'condition']
  test(name, executable(name, f'unit/test_@name@.c', dependencies: [daemon, cmocka]))
endforeach

# These are run by the service tests.
executable('library_test', 'service/library_test.c', dependencies: [gcompute, cmocka], include_directories: root)
executable('column_sums', '../examples/column_sums.c', dependencies: gcompute)
executable(
  'gcomputed_allocations',
  ['../daemon/main.c', 'support/allocations.c'],
  dependencies: daemon,
  link_args: '-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=reallocarray,--wrap=posix_memalign',
)
foreach name : ['shim', 'recorder']
  shared_module(
    name,
    f'support/@name@.c',
    dependencies: [cc.find_library('dl'), daemon.partial_dependency(compile_args: true)],
    override_options: ['b_sanitize=none'],
  )
endforeach
