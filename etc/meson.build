# A prefix of /usr gives /etc, as Meson makes that one absolute.
paths = {
  'bindir': get_option('prefix') / get_option('bindir'),
  'sysconfdir': get_option('prefix') / get_option('sysconfdir'),
}
configure_file(
  input: 'gcomputed.service.in',
  output: 'gcomputed.service',
  configuration: paths,
  install_dir: 'lib/systemd/system',
)
install_data('gcomputed.socket', install_dir: 'lib/systemd/system')
install_data('gcompute.sysusers', rename: 'gcompute.conf', install_dir: 'lib/sysusers.d')
install_data('gcctl.bash', rename: 'gcctl', install_dir: get_option('datadir') / 'bash-completion/completions')
install_man('gcctl.1', 'gcomputed.8')
meson.add_install_script('../tools/install_config.sh', files('gcomputed.yaml'), paths['sysconfdir'])
install_data('../CHANGELOG.md', install_dir: get_option('datadir') / 'doc/gcompute')
install_subdir('../docs', install_dir: get_option('datadir') / 'doc/gcompute', strip_directory: true)
