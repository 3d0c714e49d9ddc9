// The one translation unit, for NVRTC and for the simulated driver.
#include "map.cuh"
