package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
)

// againstOneChat serves a folder's model with a tokenizer beside it. The prompt is ids, so any tokenizer will do.
func againstOneChat(folder, tokenizer string) error {
	scratch, err := os.MkdirTemp("", "kn-serve-chat")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	files, _ := filepath.Glob(filepath.Join(folder, "*")) // the pattern is sound
	links := map[string]string{}
	for _, file := range files {
		links[filepath.Base(file)] = file
	}
	links["tokenizer.json"] = tokenizer
	for name, file := range links {
		if file, err = filepath.Abs(file); err != nil {
			return err
		} else if err := os.Symlink(file, filepath.Join(scratch, name)); err != nil {
			return err
		}
	}
	s, err := startKN(scratch)
	if err != nil {
		return err
	}
	defer s.stop()
	body := fmt.Appendf(nil, `{"prompt":[11,12,13,14,15,16,17,18],"max_tokens":%d,"temperature":0,"ignore_eos":true}`, *tokens)
	generating := func(clients int) side {
		return s.post(fmt.Sprint(clients, " at once"), clients, "/v1/completions", jsonHeader, body, func(_ *http.Response, answer []byte) (int, error) {
			var got struct{ Usage map[string]int }
			if err := json.Unmarshal(answer, &got); err != nil || got.Usage["completion_tokens"] != *tokens {
				return 0, fmt.Errorf("the answer does not have %d tokens: %.300s", *tokens, answer)
			}
			return *tokens, nil
		})
	}
	return compare("tokens", generating(*chats), generating(1))
}
