//go:build cuda

package kernels

import (
	"compress/gzip"
	"embed"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"gotensor/internal/core"
)

//go:embed built/*.gz
var built embed.FS

const (
	oldestCapability = 75
	cubinName        = "built/sm_%d.cubin.gz"
)

// capabilities lists those that have a cubin, as 10*major + minor, oldest first.
func capabilities() []int {
	names, _ := fs.Glob(built, "built/*.cubin.gz")
	found := make([]int, len(names))
	for i, name := range names {
		_, _ = fmt.Sscanf(name, cubinName, &found[i])
	}
	slices.Sort(found)
	return found
}

// Archs names the architectures that have a cubin, oldest first.
func Archs() []string {
	var names []string
	for _, capability := range capabilities() {
		names = append(names, fmt.Sprint("sm_", capability))
	}
	return names
}

// CheckCapability fails for a GPU that is too old to run the kernels.
func CheckCapability(major, minor int) error {
	if 10*major+minor < oldestCapability {
		return core.Errorf(core.ErrCUDA,
			"the GPU has compute capability %d.%d, and gotensor needs 7.5 or later", major, minor)
	}
	return nil
}

// Image gives what the driver loads for a compute capability: a cubin, or else NUL-terminated PTX.
func Image(major, minor int) ([]byte, error) {
	if err := CheckCapability(major, minor); err != nil {
		return nil, err
	}
	wanted := 10*major + minor
	// A cubin also runs on later minor versions of its major version.
	for _, capability := range slices.Backward(capabilities()) {
		if capability/10 == major && capability <= wanted {
			return decompress(fmt.Sprintf(cubinName, capability))
		}
	}
	ptx, err := decompress("built/kernels.ptx.gz")
	return append(ptx, 0), err
}

func decompress(name string) ([]byte, error) {
	file, err := built.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	reader, err := gzip.NewReader(file)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}
