# Manual pages and completion scripts, which corecut writes from its own option tables.
man1 = get_option('mandir') / 'man1'
data = get_option('datadir')
generated = {
  'corecut.1': [['man'], man1],
  'corecut': [['bash'], data / 'bash-completion/completions'],
  '_corecut': [['zsh'], data / 'zsh/site-functions'],
}
foreach line : import('fs').read('../src/cli/commands.def').split('\n')
  if line.startswith('COMMAND(')
    name = line.split('(')[1].split(')')[0].replace('_', '-')
    generated += {'corecut-@0@.1'.format(name): [['man', name], man1]}
  endif
endforeach

foreach file, recipe : generated
  custom_target(
    'help ' + file,
    output: file,
    command: [corecut, 'help', '--format', recipe[0]],
    capture: true,
    install: true,
    install_dir: recipe[1],
  )
endforeach

install_data('corecut-push.service', install_dir: 'lib/systemd/system')
