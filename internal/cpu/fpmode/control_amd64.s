#include "textflag.h"

TEXT ·readControl(SB), NOSPLIT, $8-8
	STMXCSR (SP)
	MOVL    (SP), AX
	MOVQ    AX, ret+0(FP)
	RET

TEXT ·writeControl(SB), NOSPLIT, $8-8
	MOVQ    control+0(FP), AX
	MOVL    AX, (SP)
	LDMXCSR (SP)
	RET
