# The ways in. Meson does the building.
PREFIX ?= /usr/local
PYTHON ?= /usr/bin/python3
JOBS ?= auto
# The processor that wheel and dist are for: x86_64 or aarch64.
ARCH ?= $(shell uname -m)
# For a new build folder. CI gives -Dwerror=true.
MESON_OPTIONS ?=
PYTEST = $(PYTHON) -m pytest -q
SANITIZED = -Db_sanitize=address,undefined -Db_lundef=false -Doptimization=1 -Dfuzz=true

.PHONY: all setup demo install uninstall deb wheel dist
.PHONY: unit unit-sanitized fuzz test test-root test-vm test-packages bench lint format clean

all: build/build.ninja
	@ninja -C build

build/build.ninja:
	meson setup build $(MESON_OPTIONS)

build-sanitized/build.ninja:
	CC="$(shell command -v ccache) clang" meson setup build-sanitized $(SANITIZED) $(MESON_OPTIONS)

setup:
	@packaging/setup.sh packaging/build-packages

demo: setup
	@$(MAKE) --no-print-directory all
	@PYTHON=$(PYTHON) examples/demo.sh

install: all
	packaging/install.sh install "$(DESTDIR)$(PREFIX)"

uninstall: build/build.ninja
	packaging/install.sh uninstall "$(DESTDIR)$(PREFIX)"

deb: all
	packaging/deb.sh

wheel dist: setup
	@$(PYTHON) packaging/portable/build.py $@ $(ARCH) $(MESON_OPTIONS)

# Meson looks for cmocka only when it is set up, which may have been before it was installed.
unit: build/build.ninja
	@grep -q unit-tests build/build.ninja || meson setup --reconfigure build
	@ninja -C build tests/unit/unit-tests
	build/tests/unit/unit-tests

unit-sanitized: build-sanitized/build.ninja
	@ninja -C build-sanitized corecut tests/unit/unit-tests
	UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 build-sanitized/tests/unit/unit-tests

# Brief, with a fixed seed. For a real search: make fuzz FUZZ='--seconds 600 perf_data'
fuzz: all build-sanitized/build.ninja
	@ninja -C build-sanitized tests/fuzz/fuzz
	$(PYTHON) tests/fuzz/run.py $(FUZZ)

test:
	@packaging/setup.sh packaging/build-packages packaging/test-packages
	@$(MAKE) --no-print-directory all unit
	$(PYTEST) -m 'not vm and not packaging' -n $(JOBS) --dist loadfile

test-root: all
	$(PYTEST) -m 'root and not vm and not packaging' -n $(JOBS) --dist loadfile

test-vm: all
	$(PYTEST) -m vm

test-packages:
	$(PYTEST) -m packaging

bench: all
	$(PYTHON) bench/run.py $(ONLY)

lint: all
	tools/lint.sh

format: all
	tools/lint.sh --fix

clean:
	rm -rf build build-* dist
