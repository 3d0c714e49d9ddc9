/* The kernels' only writable statics are their __shared__ variables. Gather them into one range. */
SECTIONS {
  .shared_memory (NOLOAD) : {
    HIDDEN(shared_begin = .);
    *.cu.o(.bss .bss.*)
    HIDDEN(shared_end = .);
  }
} INSERT BEFORE .bss;

/* Hidden visibility does not reach the C++ library's templates. */
VERSION { { global: cu[A-Z]*; gtsim_control; local: *; }; }
