//go:build !cuda

package cuda

import (
	"errors"
	"strings"
	"testing"

	"gotensor/internal/core"
)

func TestWithoutTheTagThereIsNoDevice(t *testing.T) {
	_, err := core.RegisteredGPUs.Backend(0)
	if !errors.Is(err, core.ErrCUDA) || !strings.Contains(err.Error(), "-tags cuda") || Available() {
		t.Errorf("got %v", err)
	}
}
