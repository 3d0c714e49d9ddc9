package workers

import (
	"gotensor/internal/core"
	"gotensor/internal/cpu/pool"
)

// scratchSize is the memory that each thread of a job has to itself. Only what it touches is resident.
const scratchSize = 1 << 20

// spareScratch is the most extra memory that a job gets without an allocation.
const spareScratch = 64 << 10

// Scratch hands out a thread's working memory. It is passed by value, so whatever a function takes is
// free again when that function returns.
type Scratch struct{ next, end core.Addr }

func scratchIn(s *core.Storage) Scratch { return Scratch{s.Addr, s.Addr.Add(s.Size)} }

// own gives s memory to keep, unless it has some. Memory that another core has written is slow to reuse.
func (s *Scratch) own() error {
	if s.end != 0 {
		return nil
	}
	addr, err := pool.Permanent(scratchSize + spareScratch)
	if err == nil {
		*s = Scratch{addr, addr.Add(scratchSize + spareScratch)}
	}
	return err
}

// Take gives aligned, uninitialised memory, followed by at least pool.Alignment bytes to spare.
func (s *Scratch) Take(size int) core.Addr {
	taken := s.next
	s.next = taken.Add((size + 2*pool.Alignment - 1) &^ (pool.Alignment - 1))
	if s.next > s.end {
		panic("out of scratch memory")
	}
	return taken
}
