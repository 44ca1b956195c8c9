subdir('lib')
subdir('gcctl')
