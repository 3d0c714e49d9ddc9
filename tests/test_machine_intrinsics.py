"""What kernels that are written by hand ask of the interpreter: CUDA's intrinsics, and each kind of memory.

A case is a C++ expression and its value in NumPy. All the cases of a table are compiled into one kernel.
"""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

COUNT = 2048
LANE = np.arange(COUNT) % 32

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

PRELUDE = """
#include <cuda_bf16.h>
#include <cuda_fp16.h>
using u32 = unsigned;
using u64 = unsigned long long;
template <class T> __device__ T as(u32 bits) { T value; memcpy(&value, &bits, sizeof value); return value; }
template <class T> __device__ u32 bits(T value) { u32 word = 0; memcpy(&word, &value, sizeof value); return word; }
__device__ __noinline__ u32 triangle(u32 n) { return n < 2 ? n : triangle(n - 1) + triangle(n - 2); }
__device__ __noinline__ u32 through(const u32* anywhere, u32 index) { return anywhere[index]; }
__constant__ u32 primes[] = {2, 3, 5, 7, 11, 13, 17, 19};
__device__ u32 squares[] = {0, 1, 4, 9, 16, 25, 36, 49};
__device__ u32 on_stack(u32 a, u32 b) {
    u32 table[8];
    for (int i = 0; i < 8; i++) table[i] = a + i;
    return through(table, b % 8);
}
__device__ u32 in_shared(u32 a) {
    extern __shared__ u32 tile[];
    tile[threadIdx.x] = a;
    __syncthreads();
    return through(tile, threadIdx.x ^ 33);
}
"""


def check(cupy, cases, a, b, c, canonical=lambda words: words):
    """Each expression sees one thread's a, b and c, as 32-bit words, and gives such a word."""
    lines = [f"out[{row * COUNT} + i] = bits({expression});" for row, expression in enumerate(cases)]
    source = f"""{PRELUDE}
        extern "C" __global__ void cases(const u32* all_a, const u32* all_b, const u32* all_c, u32* out) {{
            const int i = blockIdx.x * blockDim.x + threadIdx.x;
            const u32 a = all_a[i], b = all_b[i], c = all_c[i];
            {" ".join(lines)}
        }}"""
    out = cupy.empty((len(cases), COUNT), "uint32")
    words = [cupy.asarray(values.view("uint32")) for values in (a, b, c)]
    cupy.RawKernel(source, "cases")((COUNT // 64,), (64,), (*words, out), shared_mem=256)
    for got, (expression, expected) in zip(out.get(), cases.items(), strict=True):
        expected = expected.astype("uint32") if expected.dtype.kind in "biu" else expected.view("uint32")
        assert_array_equal(canonical(got), canonical(expected), expression)


def random_words():
    random = np.random.default_rng(0)
    words = random.integers(0, 2**32, (3, COUNT), "uint32")
    words[:, ::3] >>= random.integers(0, 33, words[:, ::3].shape, "uint32")
    return words


def each(function, *arrays):
    return np.array([function(*map(int, values)) % 2**32 for values in zip(*arrays, strict=True)])


def test_integer_intrinsics(cupy):
    a, b, c = random_words()
    signed_a, signed_b = a.view("int32").astype(int), b.view("int32").astype(int)
    pair = b.astype("uint64") << 32 | a
    cases = {
        "__vabsdiffu4(a, b)": abs(a.view("u1").astype(int) - b.view("u1")).astype("u1").view("u4"),
        "__popc(a)": np.bitwise_count(a),
        "__clz(a)": each(lambda x: 32 - x.bit_length(), a),
        "__ffs(a)": each(lambda x: (x & -x).bit_length(), a),
        "__brev(a)": each(lambda x: int(f"{x:032b}"[::-1], 2), a),
        "__umulhi(a, b)": a.astype("uint64") * b >> 32,
        "__mulhi(a, b)": signed_a * signed_b >> 32,
        "u32(__umul64hi(u64(b) << 32 | a, u64(a) << 32 | c) >> 16)": each(
            lambda x, y, z: (y << 32 | x) * (x << 32 | z) >> 80, a, b, c
        ),
        "__funnelshift_l(a, b, c)": pair << c % 32 >> 32,
        "__funnelshift_rc(a, b, c % 64)": pair >> np.minimum(c % 64, 32),
        "__byte_perm(a, b, c)": sum((pair >> 8 * (c >> 4 * k & 7) & 255) << 8 * k for k in range(4)),
        "__sad(a, b, c)": abs(signed_a - signed_b) + c,
        "__dp4a(int(a), int(b), int(c))": (a.view("int8").astype(int) * b.view("int8")).reshape(-1, 4).sum(1)
        + c,
        "__vminu2(a, b)": np.minimum(a.view("uint16"), b.view("uint16")).view("uint32"),
        "__vmaxs2(a, b)": np.maximum(a.view("int16"), b.view("int16")).view("uint32"),
        "max(int(a + b), int(c))": np.maximum((a + b).view("int32"), c.view("int32")),
        "min(min(a, b), c)": np.minimum(np.minimum(a, b), c),
        "int(a << 13) >> 13": (a << 13).view("int32") >> 13,
        "(a & b) ^ (~a & c)": (a & b) ^ (~a & c),
        "a / 7 + int(b) % 1000": a // 7 + np.fmod(signed_b, 1000),
    }
    check(cupy, cases, a, b, c)


def test_warps_barriers_calls_and_kinds_of_memory(cupy):
    a, b, c = random_words()
    index = np.arange(COUNT)

    def over(size, reduce, values):
        return reduce(values.reshape(-1, size), axis=1).repeat(size)

    def ballot(holds):
        return over(32, np.sum, holds.astype(int) << LANE)

    cases = {
        "__shfl_sync(~0u, a, b, 8)": a[index // 8 * 8 + b % 8],
        "__shfl_up_sync(~0u, a, 3, 16)": a[np.where(index % 16 < 3, index, index - 3)],
        "__shfl_down_sync(~0u, a, 5)": a[np.where(LANE > 26, index, index + 5)],
        "i % 32 < 16 ? __shfl_xor_sync(0xffff, a, 1) : 0": np.where(LANE < 16, a[index ^ 1], 0),
        "__ballot_sync(~0u, a & 1)": ballot(a & 1),
        "__all_sync(~0u, a > 1)": over(32, np.all, a > 1),
        "__match_any_sync(~0u, a & 1)": np.where(a & 1, ballot(a & 1), ballot(~a & 1)),
        "__syncthreads_count(a & 1)": over(64, np.sum, a & 1),
        "__syncthreads_and(a > 0)": over(64, np.all, a > 0),
        "__syncthreads_or(a == 1)": over(64, np.any, a == 1),
        "triangle(a % 8)": np.array([0, 1, 1, 2, 3, 5, 8, 13])[a % 8],
        "primes[a % 8]": np.array([2, 3, 5, 7, 11, 13, 17, 19])[a % 8],
        "through(squares, a % 8)": (a % 8) ** 2,
        "on_stack(a, b)": a + b % 8,
        "in_shared(a)": a[index ^ 33],
    }
    if int(cupy.cuda.Device().compute_capability) >= 80:
        cases["__reduce_add_sync(~0u, a)"] = over(32, np.sum, a)
        cases["__reduce_min_sync(~0u, int(a))"] = over(32, np.min, a.view("int32"))
        cases["__reduce_and_sync(~0u, ~(a & b & c))"] = over(32, np.bitwise_and.reduce, ~(a & b & c))
    check(cupy, cases, a, b, c)


def test_rounding_modes_and_saturation(cupy):
    random = np.random.default_rng(0)
    a, b, c = (random.normal(size=(3, COUNT)) * 10 ** random.uniform(-2, 11, (3, COUNT))).astype("float32")

    def down(exact, dtype="float32"):
        nearest = exact.astype(dtype)
        return np.where(nearest > exact, np.nextafter(nearest, np.array(-np.inf, dtype)), nearest)

    product = a.astype(float) * b
    x, y = "as<float>(a)", "as<float>(b)"
    cases = {
        f"__fmul_rd({x}, {y})": down(product),
        f"__fmul_ru({x}, {y})": -down(-product),
        f"__double2float_rz(double({x}) * {y})": np.copysign(down(abs(product)), a * b),
        f"__float2half_rd({x})": down(a, "float16").view("uint16"),
        f"__float2half_rz({x})": np.copysign(down(abs(a), "float16"), a.astype("float16")).view("uint16"),
        "__uint2float_rd(a)": down(a.view("uint32").astype(float)),
        f"__float2int_rn({x})": np.rint(a.astype(float)).clip(-(2**31), 2**31 - 1).astype(int),
        f"__float2uint_ru({x})": np.ceil(a.astype(float)).clip(0, 2**32 - 1).astype(int),
        f"__saturatef({x})": a.clip(0, 1),
    }
    check(cupy, cases, a, b, c)


@pytest.mark.parametrize(("pair", "dtype"), [("__half2", np.float16), ("__nv_bfloat162", ml_dtypes.bfloat16)])
def test_pairs_of_narrow_floats(cupy, pair, dtype):
    a, b, c = random_words().view(dtype)
    x, y, z = (f"as<{pair}>({word})" for word in "abc")

    def canonical(words):
        halves = words.view(dtype)
        return np.where(np.isnan(halves), 0x7FFF, np.where(halves == 0, 0, words.view("uint16")))

    cases = {
        f"__hadd2({x}, {y})": a + b,
        f"__hsub2({x}, __habs2({y}))": a - abs(b),
        f"__hmul2(__lowhigh2highlow({x}), {y})": a.reshape(-1, 2)[:, ::-1].ravel() * b,
        f"__hmax2({x}, {y})": np.fmax(a, b),
        f"__hmax2(__hmax2({z}, {x}), {y})": np.fmax(np.fmax(c, a), b),
        f"__hmin2_nan(__hmin2_nan({x}, {y}), {z})": np.minimum(np.minimum(a, b), c),
        f"__hlt2({x}, {y})": (a < b).astype(dtype),
        f"u32(__hbge2({x}, {y}))": (a >= b).reshape(-1, 2).all(axis=1),
    }
    check(cupy, cases, a, b, c, canonical)


def test_atomics_on_a_grid_of_three_axes(cupy):
    source = """
        extern "C" __global__ void tally(int* ints, unsigned long long* wide, float* floats, double* doubles) {
            __shared__ int arrived;
            __shared__ float halves;
            const int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
            const int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
            const int i = block * blockDim.x * blockDim.y * blockDim.z + thread;
            if (thread == 0) arrived = halves = 0;
            __syncthreads();
            atomicAdd(&arrived, 1);
            atomicAdd(&halves, 0.5f);
            __syncthreads();
            if (thread == 0) atomicAdd(ints, arrived), atomicAdd(floats, halves);
            atomicMin(ints + 1, 5 - i);
            atomicXor(ints + 2, i * i);
            for (int seen = 0, found; (found = atomicCAS(ints + 3, seen, seen + 2)) != seen;) seen = found;
            atomicMax(wide, (unsigned long long)i << 32);
            atomicAdd(doubles, i);
        }"""
    totals = [cupy.asarray(np.zeros(4, dtype)) for dtype in ["int32", "uint64", "float32", "float64"]]
    cupy.RawKernel(source, "tally")((2, 3, 2), (5, 3, 4), totals)
    i = np.arange(12 * 60)
    assert totals[0].tolist() == [i.size, 5 - i[-1], np.bitwise_xor.reduce(i * i), 2 * i.size]
    assert [total.get()[0] for total in totals[1:]] == [i[-1] << 32, i.size / 2, i.sum()]


def test_the_host_reaches_a_modules_variables(cupy):
    module = cupy.RawModule(
        code="""__constant__ int step; __device__ int total = 40;
                extern "C" __global__ void advance() { total += step; }"""
    )
    step, total = (cupy.ndarray(1, "int32", module.get_global(name)) for name in ["step", "total"])
    step.set(np.array([2], "int32"))
    module.get_function("advance")((1,), (1,), ())
    assert total.tolist() == [42]
