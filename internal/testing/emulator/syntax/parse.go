package syntax

import (
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
)

const (
	maxNesting = 100     // of braces: each name is looked up in every scope around it
	maxDigits  = 9       // of the number of a register
	maxExtent  = 1 << 20 // of a block on one axis, so that the product of three fits
)

// scope holds the names declared between a pair of braces.
type scope struct {
	names  map[string]*Operand
	ranges map[string]registerRange
}

// registerRange is a declaration such as %r<100>. Only the registers that are mentioned get an index.
type registerRange struct {
	count int
	typ   Type
}

type parser struct {
	scanner
	module Module
	kernel *Kernel
	scopes []scope
}

// Parse reads a module.
func Parse(text string) (*Module, error) {
	p := &parser{scanner: scanner{rest: text, line: 1}}
	p.next()
	p.openScope()
	p.header()
	for p.token != "" {
		switch p.token {
		case ".visible", ".weak", ".extern":
			p.next()
		case ".file":
			p.skipLine()
			p.next()
		case ".entry":
			p.entry()
		case ".shared", ".global", ".const":
			p.module.Variables = append(p.module.Variables, p.variable())
			p.expect(";")
		default:
			p.fail("unsupported directive %q", p.token)
		}
	}
	return &p.module, p.err
}

func (p *parser) header() {
	p.expect(".version")
	major, minor, _ := strings.Cut(p.token, ".")
	version, err := strconv.Atoi(major + minor)
	if err != nil || len(minor) != 1 {
		p.fail("bad version %q", p.token)
	}
	p.next()
	p.expect(".target")
	number, specific := strings.CutSuffix(strings.TrimPrefix(p.token, "sm_"), "a")
	target, err := strconv.Atoi(number)
	if err != nil {
		p.fail("bad target %q", p.token)
	}
	p.next()
	p.expect(".address_size")
	p.expect("64")
	p.module.Version, p.module.Target, p.module.Specific = version, target, specific
}

func (p *parser) openScope() {
	if len(p.scopes) > maxNesting {
		p.fail("braces are nested more than %d deep", maxNesting)
	}
	p.scopes = append(p.scopes, scope{map[string]*Operand{}, map[string]registerRange{}})
}

func (p *parser) closeScope() { p.scopes = p.scopes[:len(p.scopes)-1] }

func (p *parser) declare(o Operand) {
	names := p.scopes[len(p.scopes)-1].names
	if _, again := names[o.Name]; again {
		p.fail("%s is declared twice", o.Name)
	}
	names[o.Name] = &o
}

func (p *parser) newRegister(name string, t Type) Operand {
	p.kernel.Registers++
	return Operand{Kind: Register, Name: name, Type: t, Index: p.kernel.Registers - 1}
}

func (p *parser) lookUp(name string) Operand {
	for _, s := range slices.Backward(p.scopes) {
		if o, ok := s.names[name]; ok {
			return *o
		}
		for cut := len(name) - 1; cut > 0 && cut >= len(name)-maxDigits && isDigit(name[cut]); cut-- {
			n, _ := strconv.Atoi(name[cut:]) // these are digits, and few
			if r, ok := s.ranges[name[:cut]]; ok && n < r.count && strconv.Itoa(n) == name[cut:] {
				o := p.newRegister(name, r.typ)
				s.names[name] = &o
				return o
			}
		}
	}
	return Operand{Kind: Name, Name: name}
}

func (p *parser) typeName() Type {
	t, ok := Types[strings.TrimPrefix(p.token, ".")]
	if !ok {
		p.fail("expected a type, found %q", p.token)
	}
	p.next()
	return t
}

func (p *parser) variable() *Variable {
	v := &Variable{Space: strings.TrimPrefix(p.next(), ".")}
	if p.accept(".align") {
		v.Align = p.count()
	}
	t := p.typeName()
	if t.Class == Predicate {
		p.fail("a predicate can only be a register")
	}
	element := t.Size() / 8
	v.Size, v.Align = element, max(v.Align, element)
	if v.Align == 0 || v.Align&(v.Align-1) != 0 {
		p.fail("the alignment %d is not a power of two", v.Align)
	}
	if p.accept(".ptr") { // hints about what a parameter points to
		p.accept(".global")
		if p.accept(".align") {
			p.count()
		}
	}
	v.Name = p.word()
	if p.accept("[") {
		if p.token == "]" {
			v.Size = 0
		} else {
			v.Size *= p.count()
		}
		p.expect("]")
	}
	if p.accept("=") {
		v.Initial = p.initializer(t)
		if v.Size == 0 {
			v.Size = len(v.Initial)
		} else if len(v.Initial) > v.Size {
			p.fail("%s has more initial values than elements", v.Name)
		}
	}
	p.declare(Operand{Kind: Symbol, Name: v.Name, Variable: v})
	return v
}

// initializer copies the bits of literals, so it refuses those that would have to be converted.
func (p *parser) initializer(t Type) (data []byte) {
	size := t.Size() / 8
	braced := p.accept("{")
	for more := true; more; more = braced && p.accept(",") {
		o := p.number()
		if o.Kind == Integer && t.IsFloat() || o.Kind == Single && size != 4 || o.Kind == Double && size != 8 {
			p.fail("unsupported initial value: it is not of the variable's type")
		}
		data = binary.LittleEndian.AppendUint64(data, o.Value)[:len(data)+size]
	}
	if braced {
		p.expect("}")
	}
	return data
}

func (p *parser) entry() {
	p.expect(".entry")
	k := &Kernel{Name: p.word(), Labels: map[string]int{}}
	p.kernel, p.module.Kernels = k, append(p.module.Kernels, k)
	p.openScope()
	if p.accept("(") {
		for more := p.token != ")"; more; more = p.accept(",") {
			if p.token != ".param" {
				p.fail("expected a parameter, found %q", p.token)
			}
			k.Params = append(k.Params, p.variable())
		}
		p.expect(")")
	}
	for p.err == nil && !p.accept("{") {
		switch directive := p.next(); directive {
		case ".maxntid":
			extent := p.extent()
			k.MaxThreads = extent[0] * extent[1] * extent[2]
		case ".reqntid":
			k.Required = p.extent()
		case ".minnctapersm", ".maxnreg":
			p.count()
		default:
			p.fail("unsupported directive %q", directive)
		}
	}
	for p.err == nil && len(p.scopes) > 1 {
		p.statement()
	}
}

func (p *parser) extent() [3]int {
	extent := [3]int{p.count(), 1, 1}
	for i := 1; i < 3 && p.accept(","); i++ {
		extent[i] = p.count()
	}
	if slices.Min(extent[:]) < 1 || slices.Max(extent[:]) > maxExtent {
		p.fail("no block has the extent %v", extent)
	}
	return extent
}

func (p *parser) statement() {
	switch p.token {
	case "{":
		p.next()
		p.openScope()
	case "}":
		p.next()
		p.closeScope()
	case ".reg":
		p.registers()
	case ".shared", ".local":
		p.variable()
		p.expect(";")
	case ".loc", ".pragma":
		p.skipLine()
		p.next()
	default:
		p.instruction()
	}
}

func (p *parser) registers() {
	p.next()
	t := p.typeName()
	for more := true; more; more = p.accept(",") {
		name := p.word()
		if p.accept("<") {
			ranges := p.scopes[len(p.scopes)-1].ranges
			if _, again := ranges[name]; again {
				p.fail("%s is declared twice", name)
			}
			ranges[name] = registerRange{p.count(), t}
			p.expect(">")
		} else {
			p.declare(p.newRegister(name, t))
		}
	}
	p.expect(";")
}

func (p *parser) instruction() {
	in := Instruction{Line: p.line}
	if p.accept("@") {
		when := p.scalar()
		in.Predicate = &when
	}
	in.Mnemonic = p.word()
	if in.Predicate == nil && p.accept(":") {
		if _, again := p.kernel.Labels[in.Mnemonic]; again {
			p.fail("the label %s is defined twice", in.Mnemonic)
		}
		p.kernel.Labels[in.Mnemonic] = len(p.kernel.Instructions)
		return
	}
	operands := make([]Operand, 0, 5) // on the stack
	for more := p.token != ";"; more; more = p.accept(",") {
		operands = append(operands, p.operand())
	}
	in.Operands = append(in.Operands, operands...)
	p.expect(";")
	p.kernel.Instructions = append(p.kernel.Instructions, in)
}

func (p *parser) operand() Operand {
	switch {
	case p.accept("["):
		o := Operand{Kind: Address, Parts: []Operand{p.scalar()}}
		if p.accept("+") {
			o.Value = p.offset()
		}
		p.expect("]")
		return o
	case p.accept("{"):
		o := Operand{Kind: Vector}
		for more := true; more; more = p.accept(",") {
			o.Parts = append(o.Parts, p.scalar())
		}
		p.expect("}")
		return o
	}
	o := p.scalar()
	if p.accept("|") {
		return Operand{Kind: Both, Parts: []Operand{o, p.scalar()}}
	}
	if o.Kind == Symbol && p.accept("+") {
		o.Value = p.offset()
	}
	return o
}

func (p *parser) offset() uint64 {
	o := p.number()
	if o.Kind != Integer {
		p.fail("an offset must be an integer")
	}
	return o.Value
}

func (p *parser) scalar() Operand {
	if p.token == "-" || p.token != "" && isDigit(p.token[0]) {
		return p.number()
	}
	negated := p.accept("!")
	o := p.lookUp(p.word())
	o.Negated = negated
	return o
}
