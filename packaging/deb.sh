#!/bin/bash
# Builds build/corecut_VERSION_ARCH.deb from the built files.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

version=$(build/corecut --version | cut -d' ' -f2)
architecture=$(dpkg --print-architecture)
stage=$PWD/build/deb
root=$stage/debian/corecut
rm -rf "$stage"
packaging/install.sh install "$root/usr"

strip --strip-unneeded "$root/usr/bin/corecut"
gzip -9n "$root"/usr/share/man/man1/*
mv "$root/usr/share/zsh/site-functions" "$root/usr/share/zsh/vendor-completions"
install -D -m 644 LICENSE "$root/usr/share/doc/corecut/copyright"
install -D -m 644 -t "$root/usr/share/doc/corecut" README.md
cp -r --no-preserve=mode docs "$root/usr/share/doc/corecut"

mkdir "$root/DEBIAN"
touch "$stage/debian/control"
libraries=$(cd "$stage" && dpkg-shlibdeps -O debian/corecut/usr/bin/corecut)

# The recommended libraries are loaded on demand, so dpkg-shlibdeps cannot see them.
cat >"$root/DEBIAN/control" <<END
Package: corecut
Version: $version
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-corecut} <${DEBEMAIL:-root@localhost}>
Installed-Size: $(du -sk "$root/usr" | cut -f1)
Depends: ${libraries#shlibs:Depends=}
Recommends: libcapstone4 | libcapstone5, libcurl4 | libcurl4t64, libdebuginfod1 | libdebuginfod1t64, libpfm4
Section: devel
Priority: optional
Description: profiler for Python, native and kernel code in one stack
 corecut samples an unmodified program without stopping it, reads and writes
 perf.data, compares runs, times Python calls and makes profiles for compilers.
END
dpkg-deb --root-owner-group --build "$root" "build/corecut_${version}_$architecture.deb"
