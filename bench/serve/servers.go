package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"time"
)

// A server is another process, on loopback.
type server struct {
	address string
	process *exec.Cmd
}

func (s *server) stop() {
	_ = s.process.Process.Signal(os.Interrupt) // it may have ended
	_ = s.process.Wait()
}

// startKN leaves every setting at its default. The log goes to a file, as it would in use.
func startKN(model string) (*server, error) {
	log, err := os.CreateTemp("", "kn-serve-log")
	if err != nil {
		return nil, err
	}
	defer os.Remove(log.Name())
	defer log.Close()
	s := &server{process: exec.Command("kncli", "serve", "model="+model, "--listen", "127.0.0.1:0")}
	s.process.Stderr, s.process.Env = log, append(os.Environ(), "KN_API_KEY=")
	if err := s.process.Start(); err != nil {
		return nil, err
	}
	for {
		time.Sleep(50 * time.Millisecond)
		text, err := os.ReadFile(log.Name())
		if err != nil || bytes.Contains(text, []byte("kncli:")) {
			s.stop()
			return nil, errors.Join(errors.New(string(text)), err)
		} else if bytes.Contains(text, []byte(`"msg":"ready"`)) {
			_, rest, _ := bytes.Cut(text, []byte(`"address":"`))
			address, _, _ := bytes.Cut(rest, []byte(`"`))
			s.address = string(address)
			return s, nil
		}
	}
}

// startFastAPI starts a process for each core, with no log of requests.
func startFastAPI(model string) (*server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0") // for a port that is free
	if err != nil {
		return nil, err
	}
	address, workers := listener.Addr().(*net.TCPAddr), runtime.GOMAXPROCS(0)
	listener.Close()
	s := &server{address.String(), exec.Command("uvicorn", "fastapi_server:app", "--host", "127.0.0.1",
		"--port", strconv.Itoa(address.Port), "--workers", strconv.Itoa(workers), "--no-access-log")}
	s.process.Env = append(os.Environ(), "MODEL="+model)
	log, err := s.process.StderrPipe()
	if err != nil {
		return nil, err
	} else if err := s.process.Start(); err != nil {
		return nil, err
	}
	var said []byte
	for lines := bufio.NewScanner(log); bytes.Count(said, []byte("startup complete")) < workers; said = append(append(said, lines.Bytes()...), '\n') {
		if !lines.Scan() || bytes.Contains(lines.Bytes(), []byte("Error")) {
			s.stop()
			return nil, fmt.Errorf("uvicorn did not start:\n%s%s", said, lines.Bytes())
		}
	}
	return s, nil
}

// post returns a side whose clients each keep a connection. They share the machine with the server, and so do little:
// each sends the same bytes again and again, and count reads the answer.
func (s *server) post(name string, clients int, path, header string, body []byte, count func(*http.Response, []byte) (int, error)) side {
	request := fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: %s\r\nContent-Length: %d\r\n%s\r\n\r\n%s", path, s.address, len(body), header, body)
	return side{name, clients, func() (func() (int, error), func(), error) {
		connection, err := net.Dial("tcp", s.address)
		in, answer := bufio.NewReader(connection), new(bytes.Buffer)
		return func() (int, error) {
			if _, err := connection.Write(request); err != nil {
				return 0, err
			}
			response, err := http.ReadResponse(in, nil)
			if err != nil {
				return 0, err
			}
			answer.Reset()
			if _, err := answer.ReadFrom(response.Body); err != nil || response.StatusCode != http.StatusOK {
				return 0, errors.Join(fmt.Errorf("%s: %.300s", response.Status, answer), err)
			}
			return count(response, answer.Bytes())
		}, func() { connection.Close() }, err
	}}
}

const jsonHeader = "Content-Type: application/json"
