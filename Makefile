build:
	@mkdir -p build
	flock build/lock .venv/bin/python setup.py -q build_ext --inplace

sim: build
	flock build/lock $(MAKE) -s -C tests/simdriver

.PHONY: build sim
