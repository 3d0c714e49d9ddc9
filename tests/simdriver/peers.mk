# What lets the stock CuPy and torch run on the simulated driver: a CUDA runtime for each, and a hook that loads it.
PACKAGES := $(firstword $(wildcard $(ROOT)/.venv/lib/python*/site-packages))
TOOLKIT_12 := $(PACKAGES)/nvidia/cuda_runtime
TOOLKIT_13 := $(PACKAGES)/nvidia/cu13
RUNTIME_SOURCES := $(wildcard runtime/*.cpp)

.PHONY: peers
peers: $(OUT)/libcudart.so.12 $(OUT)/libcudart.so.13 $(PACKAGES)/simulated_peers.pth

# Each function of the real library has a weak stub, which fails by name.
$(OUT)/stubs%.c: | $(OUT)
	nm -D --defined-only $(TOOLKIT_$*)/lib/libcudart.so.$* | sed -En \
		's/.* T (\w+).*/int not_simulated(const char*); __attribute__((weak)) int \1() { return not_simulated("\1"); }/p' > $@

$(OUT)/libcudart.so.%: $(RUNTIME_SOURCES) runtime/runtime.h $(OUT)/stubs%.c peers.mk | $(OUT)/libcuda.so.1
	echo 'libcudart.so.$* { global: cuda*; __cuda*; local: *; };' > $@.map
	$(CXX) -O1 -shared -fPIC -Wall -Wextra -Werror -include $(GOTENSOR_CUDA_INCLUDE)/cuda.h \
		-isystem $(TOOLKIT_$*)/include -isystem $(PACKAGES)/nvidia/cuda_nvcc/include \
		$(RUNTIME_SOURCES) -x c $(OUT)/stubs$*.c -x none $(OUT)/libcuda.so.1 \
		-Wl,-Bsymbolic,-soname,$(@F),--version-script,$@.map,-rpath,'$$ORIGIN' -o $@.$$$$ && mv $@.$$$$ $@

# Every Python of the environment then has the hook, whatever its PYTHONPATH, but only under tests/simdriver/run.
$(PACKAGES)/simulated_peers.pth: peers.mk
	echo 'import os, sys; "GOTENSOR_SIM_REPORTS" in os.environ and' \
		'(sys.path.append("$(abspath ..)"), __import__("simdriver.peers"))' > $@
