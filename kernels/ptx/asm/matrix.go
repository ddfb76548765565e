package asm

import "fmt"

// LoadMatrices reads four matrices of 8 rows of 16 bytes. Each 8 lanes give the addresses of the rows of one.
func (a Address) LoadMatrices(transposed bool) Vector {
	b, opcode := a.base.b, "ldmatrix.sync.aligned.m8n8.x4.shared.b16"
	if transposed {
		opcode = "ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16"
	}
	matrices := Vector{b.Reg(U32), b.Reg(U32), b.Reg(U32), b.Reg(U32)}
	b.Emit(opcode, matrices, a)
	return matrices
}

// A swizzled matrix lies in panels of rows of SwizzledRow bytes. The pattern repeats after SwizzledRows of them.
const (
	SwizzledRow  = 128
	SwizzledRows = 8
)

// Swizzle returns where a byte of a row lies within it: each run of 16 moves by the row's number.
func Swizzle(row, position Value) Value {
	return row.And(SwizzledRows - 1).Mul(VectorBytes).Xor(position)
}

// A Matrix is an operand of wgmma: registers, or swizzled shared memory.
type Matrix struct {
	Registers Vector
	Address
	// Transposed says that a row in memory has one depth. The matrix may then go on in a panel PanelBytes further.
	Transposed bool
	PanelBytes int
}

func (m Matrix) descriptor() Value {
	const swizzleMode = 1 << 30
	b := m.base.b
	low := m.base.Shr(4).And(1<<14 - 1).Add(m.offset>>4 + m.PanelBytes>>4<<16)
	return b.Op(U64, "mov.b64", Vector{low, b.Int(swizzleMode | SwizzledRows*SwizzledRow>>4).InRegister()})
}

// PublishShared lets wgmma see, after the next barrier, what the thread has written to shared memory.
func (b *Builder) PublishShared() {
	b.module.needsHopper = true
	b.Emit("fence.proxy.async.shared::cta")
}

// GroupProducts makes a group of the products that start writes, which run while the warp goes on.
func (b *Builder) GroupProducts(start func()) {
	b.module.needsHopper = true
	b.Emit("wgmma.fence.sync.aligned")
	start()
	b.Emit("wgmma.commit_group.sync.aligned")
}

// AwaitProducts waits for all but the latest groups.
func (b *Builder) AwaitProducts(pending int) { b.Emit("wgmma.wait_group.sync.aligned", pending) }

// StartProduct has four warps multiply 64 rows, 16 deep, of f16 or bf16. The product replaces the sums, or is added.
func (b *Builder) StartProduct(element string, sums Vector, left, right Matrix, add bool) {
	flag := map[bool]int{true: 1}
	opcode := fmt.Sprintf("wgmma.mma_async.sync.aligned.m64n%dk16.f32.%s.%[2]s", 2*len(sums), element)
	if left.Registers != nil {
		b.Emit(opcode, sums, left.Registers, right.descriptor(), flag[add], 1, 1, flag[right.Transposed])
		return
	}
	b.Emit(opcode, sums, left.descriptor(), right.descriptor(), flag[add], 1, 1, flag[left.Transposed], flag[right.Transposed])
}
