package fpmode

// The register is FPCR. Exceptions are recorded in another.
const standard, statusBits = 0, 0

func readControl() uint64
func writeControl(control uint64)
