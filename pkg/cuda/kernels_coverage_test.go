//go:build cuda

package cuda_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"gotensor/kernels"
	"gotensor/tests/simdriver"
)

// requiredLaunches names a counter of the simulator for each kernel in the PTX. With grids held to one block, a
// kernel that strides by its grid needs a launch that lost blocks, and so went round its loop again. Any other
// kernel cannot lose blocks, and needs an input that fits in one.
var requiredLaunches = sync.OnceValue(func() (counters []string) {
	const majorWithNoCubin = 99
	ptx, err := kernels.Image(majorWithNoCubin, 0)
	for _, entry := range strings.Split(string(ptx), ".entry ")[1:] {
		name, body, _ := strings.Cut(entry, "(")
		kind := "whole"
		if os.Getenv("GOTENSOR_SIM_ONE_BLOCK") == "1" {
			if kind = "one-block"; strings.Contains(body, "%nctaid.x") {
				kind = "cut"
			}
		}
		counters = append(counters, kind+" launches of "+name)
	}
	if len(counters) == 0 {
		panic(fmt.Sprint("the PTX names no kernels: ", err))
	}
	return counters
})

// watchLaunches gives a function that names the required launches since. Only the simulator knows them.
func watchLaunches() func() []string {
	before := map[string]int{}
	if simdriver.Active() {
		for _, name := range requiredLaunches() {
			before[name] = simdriver.Counter(name)
		}
	}
	return func() []string {
		maps.DeleteFunc(before, func(name string, count int) bool { return simdriver.Counter(name) == count })
		return slices.Collect(maps.Keys(before))
	}
}

var compared = map[string]bool{}

func noteCompared(launches []string) {
	for _, name := range launches {
		compared[name] = true
	}
}

// TestMain fails a run of all the kernel tests in which some kernel had no part in a result that was compared.
func TestMain(m *testing.M) {
	status := m.Run()
	given := func(name string) string { return flag.Lookup(name).Value.String() }
	ranAll := slices.Contains([]string{"", "Kernel", "TestKernel"}, given("test.run")) && given("test.skip")+given("test.list") == ""
	if status == 0 && ranAll && !testing.Short() && simdriver.Active() {
		for _, name := range requiredLaunches() {
			if !compared[name] {
				fmt.Println("FAIL: no test compares the values from", name)
				status = 1
			}
		}
	}
	os.Exit(status)
}
