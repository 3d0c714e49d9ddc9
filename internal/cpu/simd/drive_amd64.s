#include "funcdata.h"
#include "go_asm.h"
#include "textflag.h"

// ARGUMENT passes the address of the current strip of a value, whose position lies at field(SI).
#define ARGUMENT(field, slot) \
	IMUL3Q $Value__size, (field)(SI), AX; \
	MOVQ   Value_Stride(BX)(AX*1), DX;    \
	MOVQ   Value_Gap(BX)(AX*1), R8;       \
	IMULQ  CX, DX;                        \
	IMULQ  DI, R8;                        \
	ADDQ   Value_Addr(BX)(AX*1), DX;      \
	ADDQ   R8, DX;                        \
	MOVQ   DX, slot(SP)

// A step may change any register, so the loops keep their state in the frame, above the step's five arguments.
//
// func drive(instructions *Instruction, count int, values *Value, n, strip, tracks int)
TEXT ·drive(SB), 0, $80-48
	NO_LOCAL_POINTERS
	MOVQ   count+8(FP), AX
	IMUL3Q $Instruction__size, AX, AX
	ADDQ   instructions+0(FP), AX
	MOVQ   AX, end-8(SP)
	XORL   CX, CX

nextStrip:
	MOVQ    CX, done-16(SP)
	MOVQ    n+24(FP), AX
	SUBQ    CX, AX
	CMPQ    AX, strip+32(FP)
	CMOVQGT strip+32(FP), AX
	MOVQ    AX, length-24(SP)
	XORL    DI, DI

nextTrack:
	MOVQ DI, track-40(SP)
	MOVQ instructions+0(FP), SI

nextStep:
	MOVQ SI, current-32(SP)
	MOVQ values+16(FP), BX
	ARGUMENT(Instruction_Result, 0)
	ARGUMENT(Instruction_Operands, 8)
	ARGUMENT(Instruction_Operands+8, 24)
	ARGUMENT(Instruction_Operands+16, 32)
	MOVQ length-24(SP), AX
	MOVQ AX, 16(SP)
	MOVQ (Instruction_Step+Step_entry)(SI), AX
	CALL AX
	MOVQ done-16(SP), CX
	MOVQ track-40(SP), DI
	MOVQ current-32(SP), SI
	ADDQ $Instruction__size, SI
	CMPQ SI, end-8(SP)
	JNE  nextStep

	INCQ DI
	CMPQ DI, tracks+40(FP)
	JLT  nextTrack

	ADDQ strip+32(FP), CX
	CMPQ CX, n+24(FP)
	JLT  nextStrip
	RET

// func Fence()
TEXT ·Fence(SB), NOSPLIT, $0
	SFENCE
	RET
