//go:build !amd64 && !arm64

package fpmode

// On other processors the mode is left as it is.
const standard, statusBits = 0, 0

func readControl() uint64 { return standard }
func writeControl(uint64) {}
