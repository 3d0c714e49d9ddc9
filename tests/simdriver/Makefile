# Builds the simulated CUDA driver. See docs/simulated-driver.md and docs/machine-code.md.
ROOT := ../..
OUT := $(ROOT)/build/sim
NVIDIA := $(abspath $(firstword $(wildcard $(ROOT)/.venv/lib/python*/site-packages/nvidia)))
GOTENSOR_CUDA_INCLUDE ?= $(shell . $(ROOT)/build/env.sh && echo $$GOTENSOR_CUDA_INCLUDE)

FLAGS := -std=c++17 -O1 -fPIC -fvisibility=hidden -fcf-protection=none -Wall -Wextra -Werror -MMD -MP \
	-isystem $(GOTENSOR_CUDA_INCLUDE)
# The interpreter's loops over 32 lanes are written for the vectoriser, and must round as they are written.
VECTOR_FLAGS := -O3 -march=x86-64-v3 -ffp-contract=off -fno-math-errno -fno-trapping-math
PATHS := -DSIM_NVDISASM='"$(NVIDIA)/cu13/bin/nvdisasm"' -DSIM_CUOBJDUMP='"$(NVIDIA)/cu13/bin/cuobjdump"' \
	-DSIM_PTXAS='"$(NVIDIA)/cuda_nvcc/bin/ptxas"' -DSIM_CACHE='"$(abspath $(OUT))/cache"' \
	-DSIM_PROBES='"$(abspath $(OUT))/probes.sm_"'
# A private C++ runtime keeps our exceptions away from the host program's sanitizer.
LINK_FLAGS := -shared -static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL,-Bsymbolic,-z,defs \
	-Wl,-soname,libcuda.so.1

objects = $(patsubst src/%.cpp,$(OUT)/%.o,$(wildcard $(1)))
HOT_OBJECTS := $(call objects,src/machine/instructions/*.cpp $(patsubst %,src/machine/%.cpp,warp memory races))
OBJECTS := $(sort $(HOT_OBJECTS) $(call objects,src/*.cpp src/machine/*.cpp))
PROBES := $(patsubst %,$(OUT)/probes.sm_%.cubin,75 80 90)

$(OUT)/libcuda.so.1: $(OBJECTS) | $(PROBES)
	$(CXX) $(LINK_FLAGS) $(OBJECTS) -o $@.$$$$ && mv $@.$$$$ $@

$(HOT_OBJECTS): FLAGS += $(VECTOR_FLAGS)
$(OUT)/%.o: src/%.cpp Makefile
	mkdir -p $(@D)
	$(CXX) $(FLAGS) $(PATHS) -c $< -o $@

$(OUT)/probes.sm_%.cubin: src/probes.cu compile_probes.py | $(OUT)
	$(ROOT)/.venv/bin/python compile_probes.py $(NVIDIA)/cuda_nvrtc/lib $< $* $@

$(OUT):
	mkdir -p $@

include peers.mk

.DELETE_ON_ERROR:
-include $(OBJECTS:.o=.d)
