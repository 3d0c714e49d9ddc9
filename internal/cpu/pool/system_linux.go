package pool

import "golang.org/x/sys/unix"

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
