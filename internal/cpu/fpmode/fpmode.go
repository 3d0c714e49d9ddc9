// Package fpmode shields arithmetic from the floating-point mode of the host program.
//
// Each thread has a mode, which says how to round, whether subnormal numbers count as zero, and what traps.
// Go assumes the default and never sets it. But a thread that calls in from C keeps its own, which
// torch.set_flush_denormal or a library built with -ffast-math may have changed, and a thread that the Go runtime
// starts inherits the mode of whichever thread started it.
package fpmode

import "runtime"

// Saved is the mode that a thread had before Standard.
type Saved struct {
	control uint64
	locked  bool
}

// Standard gives the goroutine IEEE arithmetic, and keeps it on its thread until Restore.
func Standard() Saved { return StandardFor(false) }

// StandardFor is Standard, and quicker for a goroutine that C called, which cannot leave its thread anyway.
func StandardFor(calledByC bool) Saved {
	if !calledByC {
		runtime.LockOSThread()
	}
	saved := Saved{readControl(), !calledByC}
	if saved.isChanged() {
		writeControl(standard)
	}
	return saved
}

// Restore gives the thread its own mode back.
func (s Saved) Restore() {
	if s.isChanged() {
		writeControl(s.control)
	}
	if s.locked {
		runtime.UnlockOSThread()
	}
}

func (s Saved) isChanged() bool { return s.control&^statusBits != standard }
