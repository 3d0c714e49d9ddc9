package pool

import "testing"

func TestCacheLimitFollowsTheContainer(t *testing.T) {
	defer func(real func() (uint64, error)) { containerLimit = real }(containerLimit)
	containerLimit = func() (uint64, error) { return 512 << 20, nil }
	if got := defaultCacheLimit(usableMemory()); got != 64<<20 {
		t.Errorf("a container of 512 MiB caches %d bytes", got)
	}
}
