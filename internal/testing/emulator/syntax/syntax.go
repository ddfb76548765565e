// Package syntax reads PTX text. It resolves names and checks the grammar; it knows no instruction's meaning.
package syntax

// Class is the kind of value that a type holds.
type Class uint8

// The classes of PTX's types.
const (
	Bits Class = iota + 1
	Unsigned
	Signed
	Float
	BFloat
	TensorFloat
	Predicate
)

// Type is a PTX type. The zero Type is none.
type Type struct {
	Class Class
	Width int  // of one element, in bits
	Pair  bool // two elements in one register, as in f16x2
}

// Size returns the bits that a value takes.
func (t Type) Size() int {
	if t.Pair {
		return 2 * t.Width
	}
	return t.Width
}

// IsFloat reports whether t is any floating-point type.
func (t Type) IsFloat() bool { return t.Class == Float || t.Class == BFloat || t.Class == TensorFloat }

// Types holds the types by name, without the dot.
var Types = map[string]Type{
	"b8": {Bits, 8, false}, "b16": {Bits, 16, false}, "b32": {Bits, 32, false}, "b64": {Bits, 64, false},
	"u8": {Unsigned, 8, false}, "u16": {Unsigned, 16, false},
	"u32": {Unsigned, 32, false}, "u64": {Unsigned, 64, false},
	"s8": {Signed, 8, false}, "s16": {Signed, 16, false}, "s32": {Signed, 32, false}, "s64": {Signed, 64, false},
	"f16": {Float, 16, false}, "f16x2": {Float, 16, true}, "f32": {Float, 32, false}, "f64": {Float, 64, false},
	"bf16": {BFloat, 16, false}, "bf16x2": {BFloat, 16, true}, "tf32": {TensorFloat, 32, false},
	"pred": {Predicate, 1, false},
}

// Module is a PTX file.
type Module struct {
	Version   int  // 10*major + minor
	Target    int  // 80 for sm_80
	Specific  bool // as sm_90a is: no later device runs it
	Variables []*Variable
	Kernels   []*Kernel
}

// Variable is a parameter, or a named piece of memory.
type Variable struct {
	Name    string
	Space   string // param, shared, local, global or const
	Size    int    // in bytes; 0 for dynamic shared memory
	Align   int
	Initial []byte
}

// Kernel is an entry point.
type Kernel struct {
	Name         string
	Params       []*Variable
	Registers    int // how many are mentioned; Operand.Index is below it
	Instructions []Instruction
	Labels       map[string]int // to an index in Instructions
	MaxThreads   int            // from .maxntid, or 0
	Required     [3]int         // from .reqntid, or zeros
}

// Instruction is one statement.
type Instruction struct {
	Line      int
	Predicate *Operand
	Mnemonic  string // with its modifiers, as in "add.rn.f32"
	Operands  []Operand
}

// Kind is the form of an operand.
type Kind uint8

// The forms of operands.
const (
	Register Kind = iota + 1
	Integer       // Value is the number
	Single        // Value is the bits of an f32
	Double        // Value is the bits of an f64
	Symbol        // the address of Variable, plus Value
	Name          // a label, a special register or the sink "_"
	Address       // [Parts[0] + Value]
	Vector        // {Parts...}
	Both          // Parts[0] | Parts[1]
)

// Operand is an instruction's argument.
type Operand struct {
	Kind     Kind
	Negated  bool // written with "!"
	Name     string
	Index    int  // of a register
	Type     Type // of a register
	Value    uint64
	Variable *Variable
	Parts    []Operand
}
