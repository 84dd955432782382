# Short ways into the CMake build. Each installs the packages that it lacks, or prints the command that would.
#
#   make            build/libcudaguard.so and build/cudaguard
#   make demo       a bug that a bare run misses, and cudaguard's report of it
#   make test       every test; those that need a GPU are skipped without one
#   make fuzz       the fuzzers (those in FUZZERS, or all), for FUZZ_SECONDS each
#   make lint       formatters and linters
#   make install    into PREFIX
#   make package    a tarball and a .deb that run on glibc 2.28 and newer
#   make wheel      a wheel for pip that does too

BUILD ?= build
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
FUZZ_SECONDS ?= 5
CMAKE_FLAGS ?=

export PATH := $(PATH):/usr/local/cuda/bin
MAKEFLAGS += --no-print-directory

# $(call configure,FOLDER,FLAGS) and $(call compile,FOLDER,FLAGS)
configure = cmake -S . -B $(1) --log-level=WARNING $(2) $(CMAKE_FLAGS)
compile = cmake --build $(1) --parallel $(JOBS) $(2)
ctest = ctest --test-dir $(1) --output-on-failure --no-tests=error --parallel $(JOBS) $(2)
with_tests = -DCUDAGUARD_TESTS=ON -DCMAKE_EXPORT_COMPILE_COMMANDS=ON -DPython3_EXECUTABLE="$(python)"
with_asan = -DCUDAGUARD_SANITIZE=address,undefined

# A python3 that isn't the system's doesn't see the packages that apt installs.
python = $(shell for python in python3 /usr/bin/python3; do \
           $$python -c 'import pytest, sys; print(sys.executable)' 2>/dev/null && exit; done; command -v python3)

has_gpu = nvidia-smi -L 2>/dev/null | grep -q ^GPU
# A build that came from another folder or machine can be run here, but not brought up to date.
is_carried = test -x $(BUILD)/cudaguard && ! { cmake/set-up --check build && \
               grep -qsxF "CMAKE_HOME_DIRECTORY:INTERNAL=$(CURDIR)" $(BUILD)/CMakeCache.txt; }

.NOTPARALLEL:
.PHONY: all demo standin test test-build test-suite test-address test-threads fuzz lint install package wheel clean
.PHONY: build-packages check-packages test-packages

all: build-packages
	$(call configure,$(BUILD),$(if $(wildcard $(BUILD)/CMakeCache.txt),,-DCUDAGUARD_TESTS=OFF))
	$(call compile,$(BUILD))

demo:
	@if $(is_carried); then echo "Using $(BUILD)/cudaguard as it is: it can't be rebuilt here."; \
	elif $(has_gpu); then $(MAKE) -s all; else $(MAKE) -s standin; fi
	@if $(has_gpu); then examples/demo gpu $(BUILD); else examples/demo standin $(BUILD); fi

standin: check-packages
	$(call configure,$(BUILD),$(with_tests))
	$(call compile,$(BUILD),--target cudaguard_launcher standin)

test: test-suite test-address test-threads fuzz

test-build: test-packages
	$(call configure,$(BUILD),$(with_tests))
	$(call compile,$(BUILD))

test-suite: test-build
	$(call ctest,$(BUILD))

test-address: test-packages
	$(call configure,$(BUILD)/address,$(with_tests) $(with_asan))
	$(call compile,$(BUILD)/address)
	$(call ctest,$(BUILD)/address,--label-regex unit)

test-threads: test-packages
	$(call configure,$(BUILD)/thread,$(with_tests) -DCUDAGUARD_SANITIZE=thread)
	$(call compile,$(BUILD)/thread)
	$(call ctest,$(BUILD)/thread,--tests-regex thread)

fuzz: test-packages
	$(call configure,$(BUILD)/fuzz,$(with_tests) -DCMAKE_C_COMPILER=clang -DCMAKE_C_FLAGS=-fsanitize=fuzzer-no-link \
	  $(with_asan) -DCUDAGUARD_FUZZ=ON)
	$(call compile,$(BUILD)/fuzz,--target fuzzers)
	python3 tests/fuzz/run.py --build $(BUILD)/fuzz --seconds $(FUZZ_SECONDS) --jobs $(JOBS) $(FUZZERS)

lint: test-build
	.ci/lint $(BUILD)

install: all
	cmake --install $(BUILD) --prefix "$(PREFIX)"

package: build-packages
	cmake/portable-build $(BUILD)/portable -DCUDAGUARD_TESTS=OFF $(CMAKE_FLAGS)
	$(call compile,$(BUILD)/portable,--target package)

wheel:
	@cmake/set-up build wheel
	cmake/build-wheel $(BUILD)/wheel

clean:
	rm -rf $(BUILD)

build-packages:
	@cmake/set-up build
check-packages:
	@cmake/set-up build check
test-packages:
	@cmake/set-up build check tests wheel fuzz
