package tokenizer

import (
	"fmt"
	"strings"
)

// maxDecoderSteps bounds a decoder's pattern, for each byte.
const maxDecoderSteps = 256

// A decoderChain builds the stages of a tokenizer's decoder.
//
// Each decoder maps a list of tokens to another. Once one has fused them, the list is one long token, which comes to
// the later stages in fragments.
type decoderChain struct {
	t      *Tokenizer
	fused  bool
	growth float64 // the most times that the stages may lengthen a text
}

// anyText adds a stage that takes tokens and fragments alike.
func (d *decoderChain) anyText(newStage func() stage) { d.t.decoders = append(d.t.decoders, newStage) }

// wholeTokens adds a stage that must see all of a token at once.
func (d *decoderChain) wholeTokens(newStage func() stage) {
	if d.fused {
		d.anyText(gather)
	}
	d.anyText(newStage)
	d.fused = false
}

func (d *decoderChain) joinWithSpaces() {
	d.anyText(eachToken(func(token string, first bool) string {
		if first {
			return token
		}
		return " " + token
	}))
}

func (d *decoderChain) add(c *component) {
	switch c.Type {
	case "Fuse":
		d.fused = true
	case "ByteLevel":
		d.wholeTokens(fromByteLevel)
		d.fused = true
	case "ByteFallback":
		d.wholeTokens(fromByteTokens)
	case "Replace":
		d.addReplace(c)
	case "Strip":
		d.addStrip(c.character("content"), required[uint](c, "start"), required[uint](c, "stop"))
	case "Metaspace":
		space, scheme := c.metaspace()
		fused := d.fused
		d.anyText(eachToken(func(token string, first bool) string {
			if (first || fused) && scheme != "never" {
				return strings.ReplaceAll(token, space, "")
			}
			return strings.ReplaceAll(token, space, " ")
		}))
	case "WordPiece":
		d.wholeTokens(fromWordPieces(required[string](c, "prefix"), required[bool](c, "cleanup")))
	case "BPEDecoder":
		suffix := required[string](c, "suffix")
		d.wholeTokens(fromSuffixes(suffix))
		d.replaces(c, len(suffix), " ")
	case "CTC":
		delimiter := required[string](c, "word_delimiter_token")
		d.wholeTokens(fromCTC(required[string](c, "pad_token"), delimiter, required[bool](c, "cleanup")))
		d.replaces(c, len(delimiter), " ")
	default:
		c.fail(errLacking)
	}
}

// replaces accounts for a stage that puts content in the place of at least so many bytes.
// Decoding cannot fail, so a decoder that might not end is refused here.
func (d *decoderChain) replaces(c *component, bytes int, content string) {
	if bytes == 0 {
		d.growth *= float64(1 + 2*len(content))
	} else {
		d.growth *= max(1, float64(len(content))/float64(bytes))
	}
	if d.growth > maxGrowth {
		c.fail(fmt.Errorf("it could make a text more than %d times as long", maxGrowth))
	}
}

func (d *decoderChain) addReplace(c *component) {
	old, p := c.pattern()
	content := required[string](c, "content")
	switch {
	case c.err != nil:
	case p != nil:
		if steps, bounded := p.StepsPerByte(); !bounded || steps > maxDecoderSteps {
			c.fail(fmt.Errorf("a decoder's pattern may not look around, be atomic or have over %d parts", maxDecoderSteps))
		}
		d.wholeTokens(replacePattern(p, content))
		if p.MayBeEmpty() {
			d.replaces(c, 0, content)
		} else {
			d.replaces(c, 1, content)
		}
	case len(old) > maxTokenBytes:
		c.fail(fmt.Errorf("its pattern is longer than %d bytes", maxTokenBytes))
	case d.fused:
		d.anyText(replaceAcross(old, content))
		d.replaces(c, len(old), content)
	default:
		d.anyText(eachToken(func(token string, _ bool) string { return strings.ReplaceAll(token, old, content) }))
		d.replaces(c, len(old), content)
	}
}

func (d *decoderChain) addStrip(character string, start, stop uint) {
	if d.fused {
		d.anyText(stripAcross(character, start, stop))
		return
	}
	d.anyText(eachToken(func(token string, _ bool) string {
		token, _ = cutUpTo(strings.CutPrefix, token, character, start)
		token, _ = cutUpTo(strings.CutSuffix, token, character, stop)
		return token
	}))
}
