//go:build cuda

package simdriver_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"gotensor/tests/simdriver"
)

func onEachArch(t *testing.T, test func(t *testing.T, arch int)) {
	for _, arch := range []int{75, 80, 90} {
		t.Run(fmt.Sprint("sm_", arch), func(t *testing.T) {
			simdriver.Require(t)
			simdriver.Set("arch", arch)
			simdriver.Set("races", true)
			simdriver.Set("one_block", false)
			test(t, arch)
		})
	}
}

// probe runs a kernel on the words 0 to 63, and gives what it leaves there.
func probe(kernel string, count int) []uint32 {
	words := make([]uint32, size/4)
	for i := range words {
		words[i] = uint32(i)
	}
	addr := malloc()
	gpu.Write(addr, check(binary.Append(nil, binary.LittleEndian, words)), legacy)
	gpu.Probe(kernel, addr, count, legacy)
	check(0, binary.Read(bytes.NewReader(read(addr, legacy)), binary.LittleEndian, words))
	return words
}

func TestThreadsCooperate(t *testing.T) {
	onEachArch(t, func(t *testing.T, _ int) {
		if got := probe("probe_block_sum", 0); !slices.Equal(got, slices.Repeat([]uint32{63 * 64 / 2}, 64)) {
			t.Errorf("barriers and shuffles gave %v", got)
		}
		for kernel, want := range map[string]uint32{"probe_count_blocks": 2, "probe_same_value": 7, "probe_spin": 3} {
			if got := probe(kernel, 0)[0]; got != want {
				t.Errorf("%s gave %d, want %d", kernel, got, want)
			}
		}
	})
}

func TestOnlyAKernelThatReadsItsGridSizeIsHeldToOneBlock(t *testing.T) {
	onEachArch(t, func(t *testing.T, _ int) {
		simdriver.Set("one_block", true)
		for kernel, want := range map[string]uint32{"probe_grid_size": 1, "probe_count_blocks": 2} {
			if blocks := probe(kernel, 0)[0]; blocks != want {
				t.Errorf("%s ran as %d blocks, want %d", kernel, blocks, want)
			}
		}
	})
}

func TestPlantedKernelBugsAreCaught(t *testing.T) {
	onEachArch(t, func(t *testing.T, _ int) {
		simdriver.Set("races", false)
		for kernel, want := range map[string]string{
			"probe_strided":           "outside every live allocation",
			"probe_misaligned":        "misaligned",
			"probe_divergent_barrier": "divergent barrier",
			"probe_missing_lane":      "missing lane",
			"probe_shared_overrun":    "outside the block's shared memory",
		} {
			probe(kernel, 2)
			expectViolation(t, want)
		}
		gpu.Probe("probe_strided", gpu.Malloc(size-1, simdriver.DeviceMemory), 1, legacy)
		expectViolation(t, "thread 63: a read outside")
		simdriver.Device(1).Probe("probe_strided", malloc(), 1, legacy)
		expectViolation(t, "another device")
	})
}

func TestRacesAreFoundInEitherOrder(t *testing.T) {
	onEachArch(t, func(t *testing.T, arch int) {
		races := map[string]string{
			"probe_missing_barrier":      "race on shared memory",
			"probe_missing_warp_barrier": "race on shared memory",
			"probe_early_overwrite":      "race on global memory",
			"probe_blocks_collide":       "of another block",
		}
		if arch >= 80 {
			races["probe_missing_copy_wait"] = "before the wait for a cp.async"
		}
		for kernel, want := range races {
			// Launches run forwards and backwards by turns.
			for _, planted := range []int{0, 0, 1, 1} {
				probe(kernel, planted)
				expectViolation(t, strings.Repeat(want, planted))
			}
		}
	})
}

func TestAKernelGoesOnAfterARace(t *testing.T) {
	onEachArch(t, func(t *testing.T, _ int) {
		got := probe("probe_missing_warp_barrier", 1)
		expectViolation(t, "race on shared memory")
		if got[62] != 63 {
			t.Errorf("the kernel left %v", got)
		}
	})
}

func TestACopyLandsOnlyAtItsWait(t *testing.T) {
	simdriver.Require(t)
	simdriver.Set("arch", 90)
	simdriver.Set("races", false)
	waited, early := probe("probe_missing_copy_wait", 0)[0], probe("probe_missing_copy_wait", 1)[0]
	if waited != 63 || early != 0xa5a5a5a5 {
		t.Errorf("got %#x after the wait and %#x before it", waited, early)
	}
}

func TestAnUnknownInstructionIsRefusedByName(t *testing.T) {
	simdriver.Require(t)
	defer func() {
		if refusal := fmt.Sprint(recover()); !strings.Contains(refusal, "unknown instruction IMMA") {
			t.Errorf("the launch ended with %s", refusal)
		}
	}()
	probe("probe_unknown_instruction", 0)
}

func TestAccessesAreCounted(t *testing.T) {
	simdriver.Require(t)
	simdriver.CountSectors(true)
	counts := func() (values []int) {
		simdriver.Synchronize()
		for _, name := range []string{"launches", "bytes_read", "bytes_written", "least_sectors", "sectors"} {
			values = append(values, simdriver.Counter(name))
		}
		return values
	}
	for stride, sectors := range map[int]int{1: 16, 8: 128} {
		want := counts()
		for i, change := range []int{1, size, size, 16, sectors} {
			want[i] += change
		}
		gpu.Probe("probe_strided", gpu.Malloc(stride*size, simdriver.DeviceMemory), stride, legacy)
		if got := counts(); !slices.Equal(got, want) {
			t.Errorf("stride %d: got %v, want %v", stride, got, want)
		}
	}
}

func TestInstructionsAreCountedForEachThread(t *testing.T) {
	onEachArch(t, func(t *testing.T, _ int) {
		cost := func(rounds int) int {
			before := simdriver.Counter("instructions")
			probe("probe_loop", rounds)
			return simdriver.Counter("instructions") - before
		}
		// A round is a comparison, a subtraction, the sleep and a branch.
		const threads, perRound = 128, 4
		if got := cost(5001) - cost(1); got != 5000*threads*perRound {
			t.Errorf("5,000 more rounds cost %d instructions", got)
		}
	})
}
