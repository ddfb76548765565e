package serve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/kn/kn"
	"github.com/kn/kn/limits"
	"github.com/kn/kn/text"
)

// Config says what a [Handler] serves, and to whom. Only Models is needed.
type Config struct {
	Models []Model
	// Backend runs all the models. The default is one for the CPU. Closing the handler does not close yours.
	Backend *kn.Backend
	Access  Access
	Limits  Limits
	// ModelLimits are those of each model, except that MemoryBytes is the total for the server.
	ModelLimits limits.Set
	// Logger gets a record for each request and each model that is loaded. The default is [slog.Default].
	Logger *slog.Logger
	// Locate, if there is one, turns a model's Path into a local one each time that [Handler.Load] looks at it.
	Locate func(ctx context.Context, path string) (string, error)
	// Version is what the server's metadata says.
	Version string
}

// A Model is one of those that are served.
type Model struct {
	// Name is what requests call it.
	Name string
	// Path is an ONNX file, or a folder laid out as a hub repository.
	Path string
	// TextOptions apply if it is an embedder, a reranker or a generator.
	TextOptions []text.Option
}

// Limits bound what clients can ask for. A field that is 0 takes its value from [DefaultLimits].
type Limits struct {
	// BodyBytes is the size of a request, as it is sent and once it is uncompressed. Over it comes a 413.
	BodyBytes int64
	// AnswerBytes is the size of the tensors or vectors of an answer, before they are encoded. Over it comes a 413.
	AnswerBytes int64
	// Queue is the number of requests that may wait for one model. Over it comes a 429.
	Queue int
	// BatchRows is the most rows, or texts to embed, that requests are joined into. With 1, none are joined.
	BatchRows int
	// Generations is the number of replies that one model generates at once. Other requests wait.
	Generations int
	// Tokens is the number that are generated for one reply. A request for more gets a 413.
	Tokens int
	// Connections is the number that [Handler.Serve] keeps, or fewer if there is little memory. Over it comes a 503.
	Connections int
	// ClientTimeout is how long a client may take to send its headers, to send its body, and to take an answer or one
	// part of a stream.
	ClientTimeout time.Duration
	// Timeout is how long a request may take in all. Then comes a 503.
	Timeout time.Duration
}

// DefaultLimits returns the default of each limit.
func DefaultLimits() Limits {
	return Limits{
		BodyBytes: 64 << 20, AnswerBytes: 256 << 20, Queue: 256, BatchRows: 64, Generations: 16, Tokens: 4096,
		Connections: 4096, ClientTimeout: 30 * time.Second, Timeout: 10 * time.Minute,
	}
}

func (l Limits) orDefaults() (Limits, error) {
	d := DefaultLimits()
	err := errors.Join(
		settle("BodyBytes", &l.BodyBytes, d.BodyBytes), settle("AnswerBytes", &l.AnswerBytes, d.AnswerBytes),
		settle("Queue", &l.Queue, d.Queue), settle("BatchRows", &l.BatchRows, d.BatchRows),
		settle("Generations", &l.Generations, d.Generations), settle("Tokens", &l.Tokens, d.Tokens),
		settle("Connections", &l.Connections, d.Connections),
		settle("ClientTimeout", &l.ClientTimeout, d.ClientTimeout), settle("Timeout", &l.Timeout, d.Timeout))
	return l, err
}

func settle[T ~int | ~int64](name string, limit *T, usual T) error {
	if *limit = cmp.Or(*limit, usual); *limit < 0 {
		return fmt.Errorf("the limit %s is %v, but cannot be negative", name, *limit)
	}
	return nil
}

func checkNames(models []Model) error {
	if len(models) == 0 {
		return errors.New("there is no model to serve")
	}
	paths := map[string]string{}
	for _, m := range models {
		if strings.Trim(m.Name, ".") == "" || !utf8.ValidString(m.Name) || strings.ContainsFunc(m.Name, unicode.IsControl) {
			return fmt.Errorf("%q cannot be the name of %s", m.Name, m.Path)
		} else if other, taken := paths[m.Name]; taken {
			return fmt.Errorf("%s and %s are both named %q: give each a name of its own", other, m.Path, m.Name)
		}
		paths[m.Name] = m.Path
	}
	return nil
}
