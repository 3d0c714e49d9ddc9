package fpmode

// The register is MXCSR. Its low bits record exceptions, and the standard value masks them all.
const standard, statusBits = 0x1f80, 0x3f

func readControl() uint64
func writeControl(control uint64)
