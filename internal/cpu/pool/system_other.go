//go:build !linux

package pool

func totalMemory() int { return 1 << 40 }

func adviseHugePages([]byte) {}

func usableMemory() int { return machineBytes }

func discardPages([]byte) bool { return false }
