"""What each operation costs on the sm_90 machine code, against its budget. See docs/gpu-cost.md."""
