package tokenizer

// Decode returns the text of some tokens. An id outside the vocabulary gives nothing, and nor does a special token
// unless keepSpecial is set. Bytes that are not UTF-8 become U+FFFD.
func (t *Tokenizer) Decode(ids []int, keepSpecial bool) string {
	s := t.NewStream(keepSpecial)
	for _, id := range ids {
		s.write(id)
	}
	return s.Flush()
}

// A Stream decodes tokens as they come. It is for one goroutine at a time.
type Stream struct {
	t           *Tokenizer
	keepSpecial bool
	stages      []stage
	inputs      []func(string) // of each stage, and then of text
	text        []byte
}

// NewStream starts a text. What [Stream.Add] and at last [Stream.Flush] return, joined, is what
// [Tokenizer.Decode] returns for the same tokens.
func (t *Tokenizer) NewStream(keepSpecial bool) *Stream {
	n := len(t.decoders)
	s := &Stream{t: t, keepSpecial: keepSpecial, stages: make([]stage, n), inputs: make([]func(string), n+1)}
	s.inputs[n] = func(text string) { s.text = append(s.text, text...) }
	for i, newStage := range t.decoders {
		s.stages[i] = newStage()
		s.inputs[i] = func(text string) { s.stages[i].write(text, s.inputs[i+1]) }
	}
	return s
}

// Add takes the next token, and returns the whole characters that no later token can change. There may be none.
func (s *Stream) Add(id int) string {
	s.write(id)
	return s.take()
}

// Flush ends the text, and returns what was held back. The stream then starts a new text.
func (s *Stream) Flush() string {
	for i, stage := range s.stages {
		if stage.flush != nil {
			stage.flush(s.inputs[i+1])
		}
		s.stages[i] = s.t.decoders[i]()
	}
	return s.take()
}

func (s *Stream) write(id int) {
	if token, ok := s.t.Token(id); ok && (s.keepSpecial || !s.t.added.skipped[token]) {
		s.inputs[0](token)
	}
}

func (s *Stream) take() string {
	text := string(s.text)
	s.text = s.text[:0]
	return text
}
