/* The kernels' only writable statics are their __shared__ variables. Gather them into one range. */
SECTIONS {
  .shared_memory (NOLOAD) : {
    HIDDEN(shared_begin = .);
    *.cu.o(.bss .bss.*)
    HIDDEN(shared_end = .);
  }
} INSERT BEFORE .bss;
