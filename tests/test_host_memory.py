"""What the process holds of the machine's memory. Each test needs a process to itself."""

from environment import STEADY_ADDRESS_SPACE

PRELUDE = """
        import resource
        import numpy as np, pytest, gotensor as gt

        MIB = 1 << 20

        def mapped_and_resident():
            return [int(pages) * resource.getpagesize() for pages in open("/proc/self/statm").read().split()[:2]]
"""


def test_large_zeros_leave_their_pages_untouched(run_python):
    run_python(
        PRELUDE
        + """
        gt.full(64 * MIB, 1, "uint8")
        assert not gt.zeros(64 * MIB, "uint8").to_numpy().any()  # in the memory that held the ones
        before = mapped_and_resident()[1]
        zeros = gt.zeros(512 * MIB, "uint8")
        assert mapped_and_resident()[1] - before < 32 * MIB
        assert zeros[-1].item() == 0
        """
    )


def test_empty_cache_frees_dropped_strings(run_python):
    run_python(
        PRELUDE
        + """
        texts = gt.asarray(["x" * MIB] * 200)
        gt.empty_cache()
        before = mapped_and_resident()[1]
        del texts
        gt.empty_cache()
        assert before - mapped_and_resident()[1] > 180 * MIB
        """
    )


def test_small_string_tensors_at_the_address_space_limit(run_python):
    run_python(
        PRELUDE
        + """
        gt.sigmoid(gt.zeros(MIB))
        resource.setrlimit(resource.RLIMIT_AS, (mapped_and_resident()[0] + 300 * MIB,) * 2)
        for make in (lambda: gt.zeros(10_000, "string"), lambda: gt.asarray(["x" * 100_000])):
            held = []
            with pytest.raises(MemoryError, match="128 MiB of address space"):
                while True:
                    held.append(make())
            assert len(held) > 500
            del held
            assert gt.asarray(["again"]).tolist() == ["again"]
        """,
        env=STEADY_ADDRESS_SPACE,
    )
