"""When, and under which locks, other libraries get their memory back."""

import threading

import dlpack
import gotensor as gt
import pytest


class Watched:
    """An owner that says when it is dropped, and enters gotensor as it goes."""

    def __init__(self, memory, dropped):
        self.memory, self.dropped = memory, dropped

    def __del__(self):
        if gt.zeros(1, device=self.memory.device).tolist() == [0]:
            self.dropped.set()


def borrow(device, dropped):
    memory = gt.zeros(8, device=device)
    kind = memory.__dlpack_device__()[0]
    loan = dlpack.Loan(memory.data_ptr, (8,), "float32", device_type=kind, owner=Watched(memory, dropped))
    return gt.from_dlpack(loan.capsule)


def test_an_idle_gotensor_hands_memory_back_with_no_lock_held(device):
    dropped = threading.Event()
    result = gt.sigmoid(borrow(device, dropped))
    assert dropped.wait(20)
    assert result.tolist() == [0.5] * 8


def test_an_export_dropped_without_the_gil_frees_its_borrowed_memory():
    dropped = threading.Event()
    dlpack.delete(dlpack.consume(borrow("cpu", dropped).__dlpack__()))
    assert dropped.wait(20)


def test_a_release_keeps_the_exception_in_flight():
    dropped = threading.Event()
    with pytest.raises(IndexError, match="out of bounds"):
        borrow("cpu", dropped)[99]  # no frame holds the tensor, so it goes while the error is set
    assert dropped.is_set()


def test_owners_are_leaked_once_python_shuts_down(device, run_python):
    done = run_python(
        f"""
        import atexit

        def late():  # runs after gotensor's own exit hook
            held.pop()
            gt.synchronize()
            print("exited")

        atexit.register(late)
        import functools
        import gotensor as gt

        class Owner:
            def __init__(self, tensor):
                self.tensor = tensor
                if tensor.device == "cpu":
                    self.__array_interface__ = tensor.to_numpy().__array_interface__
                else:
                    self.__cuda_array_interface__ = tensor.__cuda_array_interface__

            __del__ = staticmethod(functools.partial(print, "released"))  # holds no globals, so no cycle

        held = [gt.asarray(Owner(gt.zeros(4, device="{device}"))) for _ in range(3)]
        held.pop()
        gt.synchronize()
        """,
        cuda=device != "cpu",
    )
    assert (done.stdout.split(), done.stderr) == (["released", "released", "exited"], "")


def test_results_keep_their_memory_while_others_are_dropped_and_made():
    one, results = gt.asarray([1]), {}
    for step in range(600):
        results[step] = one * step
        for dropped in range(step - 3, step) if step % 7 == 6 else ():
            del results[dropped]
    assert [result.copy().item() for result in results.values()] == list(results)
