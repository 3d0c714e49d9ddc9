package main

import "gotensor/pkg/tensor"

func pool(f *frame) {
	f.give(tensor.Pool(f.tensor("hidden"), f.tensor("mask"), tensor.PoolMode(f.int("mode")), f.options...))
}

func search(f *frame) {
	f.giveTwo(tensor.Search(f.tensor("queries"), f.tensor("corpus"), f.int("k"), tensor.Metric(f.int("metric")), f.options...))
}
