# Builds the simulated CUDA driver. See docs/simulated-driver.md.
ROOT := ../..
OUT := $(ROOT)/build/sim
PTX := $(ROOT)/kernels/built/kernels.ptx
GOTENSOR_CUDA_INCLUDE ?= $(shell . $(ROOT)/build/env.sh && echo $$GOTENSOR_CUDA_INCLUDE)

FLAGS := -std=c++17 -fPIC -fvisibility=hidden -fcf-protection=none -Wall -Wextra -Werror -MMD -MP
HOST_FLAGS := $(FLAGS) -O2 -isystem $(GOTENSOR_CUDA_INCLUDE) -Wa,-I$(OUT)
# The sanitizers only insert calls, which access.cpp answers: no sanitizer runtime is linked.
KERNEL_FLAGS := $(FLAGS) -O1 -x c++ -include src/prelude.h -Wno-unknown-pragmas -fno-strict-aliasing \
	-fno-exceptions -ffp-contract=off -fsanitize=thread,alignment,bounds --param tsan-instrument-func-entry-exit=0
# A private C++ runtime keeps our exceptions away from the host program's sanitizer.
LINK_FLAGS := -shared -static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL,-Bsymbolic,-z,defs \
	-Wl,-soname,libcuda.so.1,-T,src/shared.ld

OBJECTS := $(patsubst src/%.cpp,$(OUT)/%.o,$(wildcard src/*.cpp)) $(OUT)/kernels.cu.o $(OUT)/probes.cu.o
vpath %.cu src $(ROOT)/kernels

$(OUT)/libcuda.so.1: $(OBJECTS) src/shared.ld
	$(CXX) $(LINK_FLAGS) $(OBJECTS) -o $@.$$$$ && mv $@.$$$$ $@

$(OUT)/%.o: src/%.cpp Makefile | $(OUT)
	$(CXX) $(HOST_FLAGS) -c $< -o $@

$(OUT)/%.cu.o: %.cu Makefile | $(OUT)
	$(CXX) $(KERNEL_FLAGS) -c $< -o $@

$(OUT)/modules.o: $(OUT)/entries.ptx
$(OUT)/entries.ptx: $(PTX) | $(OUT)
	grep -a -A1 '\.entry' $< > $@

$(OUT):
	mkdir -p $@

include peers.mk

.DELETE_ON_ERROR:
-include $(OBJECTS:.o=.d)
