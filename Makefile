# Each target sets up what it needs, in .venv and build. It takes Go, gcc, g++ and Python 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin
GO := . build/env.sh && go
SIM_GO := export LD_LIBRARY_PATH=$(CURDIR)/build/sim && $(GO)
PYTEST := $(BIN)/python -m pytest
LINTER := build/bin/golangci-lint
C_SOURCES := $(wildcard capi/*.[ch] capi/*.hpp pybind/*.[ch] examples/c/*.c examples/cpp/*.cpp tests/c/*) \
	$(shell find tests/simdriver -name '*.cpp' -o -name '*.h' -o -name '*.cu')
NATIVE_SOURCES := setup.py scripts/c_package.py pyproject.toml go.mod $(filter-out %_test.go, \
	$(shell find capi internal kernels pkg pybind -type f -not -path 'kernels/built/*'))
FUZZ_RUNS ?= 500000
FUZZ_CASES ?= 10000
# The interpreters that test-wheel runs the Python tests on.
PYTHONS ?= $(PYTHON)
WHEEL_ARCHS ?= x86_64 aarch64

.PHONY: build demo notebook lib cuda-env sim sim-peers model-env test test-go test-python test-simd test-slow test-models \
	test-released test-wheel fuzz lint bench bench-job wheel gpu-kit clean
.DELETE_ON_ERROR:

build: build/installed

demo: build
	$(BIN)/python examples/demo.py $(if $(FILE),"$(FILE)")

# Stores fresh outputs in the notebook, from the simulated driver.
notebook: sim-peers
	tests/simdriver/run jupyter execute --inplace --NotebookClient.record_timing=False examples/quickstart.ipynb

# For C and C++ programs.
PREFIX := build
lib: build
	install -D python/gotensor/libgotensor.so "$(PREFIX)/lib/libgotensor.so"
	$(BIN)/python scripts/c_package.py "$(PREFIX)"

# For Go programs that use a GPU.
cuda-env: build/env.sh
	$(GO) generate -tags cuda ./kernels

sim: cuda-env .venv/has-build-sim
	$(MAKE) -s -j2 -C tests/simdriver

# The same, with what CuPy, torch and Numba need in order to run on it.
sim-peers: build sim .venv/has-gpu-peers
	$(MAKE) -s -j2 -C tests/simdriver peers

# The packages are installed while the kernels compile. Two pips must not run at once, so the rest follows.
test:
	$(MAKE) -j2 cuda-env .venv/has-test
	$(MAKE) sim-peers
	$(MAKE) -j2 test-python test-go test-simd

# The race detector would spend minutes on these, in code that has one thread or that other tests run under it.
LONG_GO_TESTS := '^Test(Kernel|ArithmeticIsExact|ImageSuits|SharedIsUpToDate|ReduceAndCheckFindsADecrease)'
test-go: sim
	CGO_ENABLED=0 go test ./pkg/...
	$(SIM_GO) test -tags cuda -run $(LONG_GO_TESTS) ./...
	$(SIM_GO) test -tags cuda -skip $(LONG_GO_TESTS) -race ./...

test-python: sim-peers
	$(PYTEST)

test-simd: sim-peers
	GOTENSOR_SIMD=avx2 GOTENSOR_TEST_CUDA=none $(PYTEST) -q -m 'simd and not slow'
	GOTENSOR_SIMD=none GOTENSOR_TEST_CUDA=none $(PYTEST) -q -m 'simd and not slow'

# Each pass fails if some kernel has no part in a result that it compares.
KERNEL_PASSES := $(foreach arch,75 80 90,test-kernels-$(arch)-0 test-kernels-$(arch)-1)
.PHONY: test-kernels test-planted gpu-cost $(KERNEL_PASSES)
test-kernels: $(KERNEL_PASSES)
$(KERNEL_PASSES): test-kernels-%: sim
	export GOTENSOR_SIM_ARCH=$(word 1,$(subst -, ,$*)) GOTENSOR_SIM_ONE_BLOCK=$(word 2,$(subst -, ,$*)) && \
		$(SIM_GO) test -count 1 -tags cuda -run Kernel ./pkg/cuda

gpu-cost: build sim
	PYTHONPATH=tests tests/simdriver/run python -m gpu_cost $(ARGS)

test-planted: sim
	. build/env.sh && $(BIN)/python scripts/plant_bugs.py $(BUGS)

test-slow: sim-peers
	$(PYTEST) -m slow

# In two steps, so that the peers' packages are installed after the models'.
model-env: .venv/has-models
	$(MAKE) sim-peers

test-models: model-env
	$(PYTEST) -m models

test-released: model-env
	scripts/check_released.sh $(PARTS)

test-wheel: wheel sim
	scripts/check_install.sh dist/*_x86_64.whl $(PYTHONS)

.PHONY: test-arm test-arm-go test-arm-wheel
test-arm: test-arm-go test-arm-wheel
test-arm-go: build/cross/ready
	scripts/check_arm.sh go
test-arm-wheel: wheel
	scripts/check_arm.sh wheel

fuzz: build sim .venv/has-test
	for target in internal/core:Layout internal/exchange:DLPack internal/exchange:Interface \
		pkg/tensor:RangesMatchPython pkg/tensor:IDsAndRanges; do \
		go test -run '^$$' -fuzz "^Fuzz$${target#*:}$$" -fuzztime $(FUZZ_RUNS)x "./$${target%:*}" || exit; \
	done
	go test -timeout 0 ./internal/cpu -rapid.seed=0 -rapid.checks=$(FUZZ_CASES)
	GOTENSOR_TEST_UNSEEDED=1 GOTENSOR_TEST_EXAMPLES=$$(($(FUZZ_CASES) / 10)) $(PYTEST) -q tests/test_operations.py

lint: build cuda-env .venv/has-lint $(LINTER)
	. build/env.sh && $(LINTER) run
	for module in $$(git ls-files '*/go.mod'); do \
		(. build/env.sh && cd "$$(dirname $$module)" && $(CURDIR)/$(LINTER) run) || exit; \
	done
	! gofmt -l $$(git ls-files '*.go') | grep .
	for platform in darwin/arm64 darwin/amd64 windows/amd64; do \
		CGO_ENABLED=0 GOOS=$${platform%/*} GOARCH=$${platform#*/} go build ./pkg/... || exit; \
	done
	go vet ./internal/cpu/simd
	CGO_ENABLED=0 GOARCH=arm64 go vet ./internal/cpu/... ./pkg/tensor
	go run -C internal/cpu/simd/gen . -check
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(C_SOURCES)
	scripts/check_c_warnings.sh $(BIN)/python

bench: build .venv/has-bench
	$(BIN)/python -m bench $(ARGS)

# From text to vectors with a real model, which it downloads.
bench-job: build .venv/has-models
	$(BIN)/python -m bench.whole_job $(ARGS)

wheel: cuda-env .venv/has-release build/cross/ready $(WHEEL_ARCHS:%=build/python-%/ready)
	scripts/build_wheels.sh $(WHEEL_ARCHS)

# What scripts/gpu_check.sh needs on a machine with no Go.
gpu-kit: wheel cuda-env
	$(GO) test -c -tags cuda -ldflags='-s -w' -o dist/ ./pkg/cuda ./pkg/tensor ./internal/driver

clean:
	rm -rf .venv build dist kernels/built python/*.egg-info python/gotensor/include python/gotensor/lib \
		python/gotensor/*.so

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q 'pip>=25.1'

.PRECIOUS: .venv/has-%
.venv/has-%: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/pip install -q --group $*
	touch $@

# Installing any group with torch in it brings back the cuda-bindings that these replace.
.venv/has-gpu-peers: .venv/has-test $(wildcard .venv/has-bench .venv/has-models)
	$(BIN)/pip install -q --no-warn-conflicts --group gpu-peers
	touch $@

build/env.sh: scripts/toolchain.py .venv/has-build
	mkdir -p build
	$(BIN)/python scripts/toolchain.py > $@

build/installed: $(NATIVE_SOURCES) build/env.sh
	@echo "Building gotensor. The first time, compiling the CUDA kernels takes a few minutes."
	$(BIN)/pip install -q --no-build-isolation --editable .
	touch $@

# Compilers for glibc 2.28, and an emulator. The specs files would give each library an rpath into this folder.
build/cross/ready:
	micromamba create -q -y -p "$(CURDIR)/$(@D)" -c conda-forge qemu-execve-aarch64 \
		$(foreach arch,64 aarch64,gcc_impl_linux-$(arch)=14 sysroot_linux-$(arch)=2.28)
	rm $(@D)/lib/gcc/*/*/specs
	touch $@

# The oldest Python, for its headers and for the emulator to run.
build/python-%/ready:
	micromamba create -q -y -p "$(CURDIR)/$(@D)" -c conda-forge --platform linux-$(*:x86_64=64) python=3.11
	touch $@

$(LINTER):
	GOBIN=$(CURDIR)/build/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
