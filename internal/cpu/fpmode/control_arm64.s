#include "textflag.h"

TEXT ·readControl(SB), NOSPLIT, $0-8
	MRS  FPCR, R0
	MOVD R0, ret+0(FP)
	RET

TEXT ·writeControl(SB), NOSPLIT, $0-8
	MOVD control+0(FP), R0
	MSR  R0, FPCR
	RET
