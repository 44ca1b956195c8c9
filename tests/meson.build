cmocka = dependency('cmocka', required: false)
if not cmocka.found()
  subdir_done()
endif

foreach name : ['proto', 'fair_queue']
  test(name, executable(name, f'unit/test_@name@.c', dependencies: [daemon, cmocka]))
endforeach

# These are run by the service tests.
executable('library_test', 'service/library_test.c', dependencies: [gcompute, cmocka], include_directories: root)
executable('column_sums', '../examples/column_sums.c', dependencies: gcompute)
shared_module(
  'shim',
  'support/shim.c',
  dependencies: [cc.find_library('dl'), daemon.partial_dependency(compile_args: true)],
  override_options: ['b_sanitize=none'],
)
