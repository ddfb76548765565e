package tokenizer

import (
	"bytes"
	"fmt"
	"iter"
	"maps"
	"slices"
)

// A trie finds the tokens that a text starts with. The children of a node lie side by side.
type trie struct {
	first  [256]int32 // the root's children, or 0
	nodes  []trieNode
	labels []byte // the byte that leads to each node
}

type trieNode struct{ id, children, end int32 }

func newTrie(ids map[string]int32) (*trie, error) {
	tokens := slices.Sorted(maps.Keys(ids))
	for _, token := range tokens {
		if len(token) > maxTokenBytes {
			return nil, fmt.Errorf("the token that starts with %.20q is longer than %d bytes", token, maxTokenBytes)
		}
	}
	t := &trie{nodes: []trieNode{{id: none}}, labels: []byte{0}}
	t.grow(0, 0, tokens, ids)
	for child := t.nodes[0].children; child < t.nodes[0].end; child++ {
		t.first[t.labels[child]] = child
	}
	return t, nil
}

// grow puts below a node the sorted tokens, whose first depth bytes lead to it.
func (t *trie) grow(node int32, depth int, tokens []string, ids map[string]int32) {
	if len(tokens) > 0 && len(tokens[0]) == depth {
		t.nodes[node].id, tokens = ids[tokens[0]], tokens[1:]
	}
	child := int32(len(t.nodes))
	for i, token := range tokens {
		if i == 0 || token[depth] != tokens[i-1][depth] {
			t.nodes, t.labels = append(t.nodes, trieNode{id: none}), append(t.labels, token[depth])
		}
	}
	t.nodes[node].children, t.nodes[node].end = child, int32(len(t.nodes))
	for ; len(tokens) > 0; child++ {
		n := 1
		for n < len(tokens) && tokens[n][depth] == t.labels[child] {
			n++
		}
		t.grow(child, depth+1, tokens[:n], ids)
		tokens = tokens[n:]
	}
}

// prefixes yields the size and the id of each token that text starts with, shortest first. The text is not empty.
func (t *trie) prefixes(text string) iter.Seq2[int, int32] {
	return func(yield func(int, int32) bool) {
		for at, size := t.first[text[0]], 1; at != 0; size++ {
			node := t.nodes[at]
			if node.id != none && !yield(size, node.id) || size == len(text) {
				return
			}
			i := bytes.IndexByte(t.labels[node.children:node.end], text[size])
			if i < 0 {
				return
			}
			at = node.children + int32(i)
		}
	}
}
