package mcp

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"time"
)

// events reads a stream of server-sent events, and keeps what is needed to resume it.
type events struct {
	lastID string
	retry  time.Duration
}

// each calls handle with the data of each message, until it returns false or the stream ends.
func (e *events) each(body io.Reader, handle func(data []byte) bool) error {
	in := bufio.NewReaderSize(body, 16<<10)
	var data []byte
	for kind, id := "", e.lastID; ; {
		line, err := readLine(in)
		ended := errors.Is(err, io.EOF) // the last event may lack its empty line
		if err != nil && !ended {
			return err
		}
		field, value, _ := bytes.Cut(bytes.TrimPrefix(line, []byte("\ufeff")), []byte(":"))
		switch value = bytes.TrimPrefix(value, []byte(" ")); {
		case len(line) == 0:
			if ended && !json.Valid(data) { // it was cut short, and a resumed stream will repeat it
				return nil
			}
			e.lastID, data = id, bytes.TrimSpace(data)
			if len(data) > 0 && (kind == "" || kind == "message") && !handle(data) || ended {
				return nil
			}
			data, kind = nil, ""
		case string(field) == "data":
			if data = append(append(data, value...), '\n'); len(data) > maxMessage {
				return errTooLong
			}
		case string(field) == "event":
			kind = string(value)
		case string(field) == "id":
			id = string(value)
		case string(field) == "retry":
			if ms, err := strconv.ParseUint(string(value), 10, 32); err == nil {
				e.retry = time.Duration(ms) * time.Millisecond
			}
		}
	}
}

// pause waits before the stream is opened again, and reports whether ctx still lives.
func (e *events) pause(ctx context.Context) bool {
	const usual, shortest = time.Second, 10 * time.Millisecond
	select {
	case <-time.After(max(cmp.Or(e.retry, usual), shortest)):
		return true
	case <-ctx.Done():
		return false
	}
}
