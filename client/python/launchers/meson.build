foreach name : ['gcomputed', 'gcctl']
  configure_file(input: 'launcher.py', output: name, copy: true, install_dir: get_option('bindir'))
endforeach
