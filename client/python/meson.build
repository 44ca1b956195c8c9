installation = import('python').find_installation()
has_programs = get_option('daemon').disable_auto_if(host_machine.system() != 'linux').allowed()
site = installation.get_install_dir(pure: not has_programs)
package_folder = site / 'gcompute'
install_subdir(
  'gcompute',
  install_dir: site,
  exclude_directories: ['__pycache__', 'dask/__pycache__', 'sklearn/__pycache__'],
)
