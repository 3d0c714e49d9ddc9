package pool

import (
	"github.com/KimMachineGun/automemlimit/memlimit"
	"golang.org/x/sys/unix"
)

const hugePageSize = 2 << 20

// totalMemory counts swap too. A kernel that overcommits would grant more, and kill the process later.
func totalMemory() int {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // fails only for a bad pointer
	return int(info.Totalram+info.Totalswap) * int(info.Unit)
}

func adviseHugePages(memory []byte) {
	if len(memory) >= hugePageSize {
		_ = unix.Madvise(memory, unix.MADV_HUGEPAGE) // only a hint
	}
}

// containerLimit fails where there is no limit. Tests replace it.
var containerLimit = memlimit.FromCgroup

// usableMemory is the machine's, or the container's limit if that is lower.
func usableMemory() int {
	if limit, err := containerLimit(); err == nil {
		return int(min(limit, uint64(machineBytes)))
	}
	return machineBytes
}

// discardPages fails for memory that is locked.
func discardPages(memory []byte) bool { return unix.Madvise(memory, unix.MADV_DONTNEED) == nil }
