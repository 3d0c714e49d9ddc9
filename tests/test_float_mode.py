"""The host program's floating-point mode changes no result, and is the same after a call."""

import platform

# Which word of fenv_t holds the mode (MXCSR or FPCR), and its bits. With the first, subnormal results and inputs
# count as zero, as torch.set_flush_denormal has it.
WORD, MODES = {
    "x86_64": (7, {"flush to zero": 0x8040, "round down": 0x2000, "round up": 0x4000}),
    "aarch64": (0, {"flush to zero": 1 << 24, "round down": 2 << 22, "round up": 1 << 22}),
}[platform.machine()]

SCRIPT = f"""
import ctypes, hashlib
import numpy as np

libm, environment = ctypes.CDLL("libm.so.6"), (ctypes.c_uint32 * 8)()

def mode(extra_bits=0):
    libm.fegetenv(environment)
    environment[{WORD}] |= extra_bits
    libm.fesetenv(environment)
    return environment[{WORD}] & ~0x3F

rng = np.random.default_rng(0)
tiny = rng.integers(1, 1 << 22, (1 << 14, 8), np.uint32).view(np.float32)
plain, ids = rng.normal(0, 50, tiny.shape).astype(np.float32), np.arange(len(tiny)) // 5
edge, mask = np.float32([2**31 - 128]), np.ones((len(tiny) // 4, 4), bool)

chosen = mode(%d)  # before the library loads, so that its threads inherit the mode
import gotensor as gt

gt.set_num_threads(4)
for x in (tiny, tiny[:8], plain, plain[:8]):
    for name, result in dict(
        threshold=gt.threshold(x, 1e-39),
        wider=gt.asarray(x).astype("float64"),
        narrower=gt.asarray(x).astype("float64").astype("bfloat16"),
        flags=gt.asarray(x).astype("bool"),
        sigmoid=gt.sigmoid(x),
        softmax=gt.softmax(x),
        topk=gt.topk(x, 3)[1],
        maximum=gt.reduce_max(x, ids[: len(x)]),
        mean=gt.reduce_mean(x, ids[: len(x)]),
        detect=gt.detect(x, ids[: len(x)], 0.3)[0],
        pool=gt.mean_pool(x.reshape(-1, 4, 8), mask[: len(x) // 4], normalize=True),
        full=gt.full(3, 1e-40, "float32"),
        saturated=gt.asarray(edge).astype("int32"),
    ).items():
        print(name, hashlib.sha256(result.to_numpy().tobytes()).hexdigest())
assert mode() == chosen
"""


def test_results_do_not_depend_on_the_mode(run_python):
    expected = run_python(SCRIPT % 0).stdout.splitlines()
    for name, bits in MODES.items():
        assert run_python(SCRIPT % bits).stdout.splitlines() == expected, name
