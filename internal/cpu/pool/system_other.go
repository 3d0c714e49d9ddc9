//go:build !linux

package pool

func totalMemory() int { return 1 << 40 }

func adviseHugePages([]byte) {}
