package jinja

// A block is statements with variables of their own: the template, or the body of a loop, a macro or a capture.
type block struct {
	statements []statement
	// setFirst has each name that the block itself mentions, and whether the first mention is sure to assign to it.
	setFirst map[string]bool
}

// A scope is the variables of one pass through a block.
type scope struct {
	parent    *scope
	block     *block
	variables map[string]value
	kept      bool // a macro or a loop's condition may outlive the pass, and refers to it
}

// enter runs a block in a new scope, which prepare may fill first.
func (r *run) enter(b *block, parent *scope, prepare func(*scope)) flow {
	s := &scope{parent: parent, block: b}
	if prepare != nil {
		prepare(s)
	}
	end := r.execute(b.statements, s)
	r.leave(s)
	return end
}

// leave gives back what a scope's variables cost, so that a long loop does not pay for memory that it never holds.
func (r *run) leave(s *scope) {
	if !s.kept {
		r.bytes -= int64(len(s.variables)) * entrySize
	}
}

// keep pays for a scope that something goes on referring to.
func (r *run) keep(s *scope) {
	for ; s != nil && !s.kept; s = s.parent {
		r.allocate(4, entrySize) // a map's least size
		s.kept = true
	}
}

func (r *run) assign(s *scope, name string, v value) {
	if s.variables == nil {
		s.variables = map[string]value{}
	}
	if _, exists := s.variables[name]; !exists {
		r.allocate(1, entrySize)
	}
	s.variables[name] = v
}

func (r *run) lookup(s *scope, name string) value {
	for at := s; at != nil; at = at.parent {
		r.step(1)
		if v, ok := at.variables[name]; ok {
			return v
		}
	}
	// Jinja binds names when it compiles. If the outermost block that mentions a name begins by assigning to it, then
	// the name is that block's own, even before the assignment.
	hidden := false
	for at := s; at != nil; at = at.parent {
		if setFirst, ok := at.block.setFirst[name]; ok {
			hidden = setFirst
		}
	}
	if v, ok := r.input.Variables[name]; ok && !hidden {
		return v
	}
	if f, ok := globals[name]; ok && !hidden {
		return f
	}
	return undefined{name}
}
