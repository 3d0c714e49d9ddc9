// Package driver calls the CUDA driver, through gorgonia.org/cu where that works. It needs the cuda build tag.
//
// gorgonia.org/cu links libcuda and exits the process if cuInit fails at start. loader.c stands in for that
// library, so a binary runs without a driver and opens one only when Load is called.
package driver

//go:generate sh symbols.sh
