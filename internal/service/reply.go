package service

import (
	"bufio"
	"encoding/base64"
	"net/http"
	"strconv"

	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/system/fair"
)

// listBuffer is how much of a list is held back. An error before that gets an error's
// reply; after it, the connection is cut.
const listBuffer = 1 << 20

// A listReply writes {"name":[…]} as its items come, so its length costs no memory.
type listReply struct {
	call  *call
	text  []byte
	count int
}

func (c *call) beginList(name string) *listReply {
	return &listReply{call: c, text: []byte(`{"` + name + `":[`)}
}

// add appends an item, unless there is an error.
func (l *listReply) add(item any, err error) error {
	if err != nil {
		return err
	}
	data, err := jsonval.Marshal(item)
	if err != nil {
		return err
	}
	if l.count++; l.count > 1 {
		l.text = append(l.text, ',')
	}
	if l.text = append(l.text, data...); len(l.text) < listBuffer {
		return nil
	}
	l.call.Header().Set("Content-Type", "application/json")
	_, err = l.call.Write(l.text)
	l.text = l.text[:0]
	return err
}

// end closes the list, and adds any further members, each after a comma.
func (l *listReply) end(members string) (err error) {
	if l.text = append(l.text, "]"+members+"}\n"...); l.call.status == 0 {
		l.call.send(http.StatusOK, "application/json", l.text)
	} else {
		_, err = l.call.Write(l.text)
	}
	return err
}

// sendWithResult replies with an object and, as its last member, a large result. That is
// encoded as it is sent, so it is in memory only once.
func (c *call) sendWithResult(status int, object any, result []byte) error {
	head, err := jsonval.Marshal(object)
	if err != nil {
		return err
	}
	head, tail := append(head[:len(head)-1], `,"result_base64":"`...), "\"}\n"
	c.Header().Set("Content-Type", "application/json")
	c.Header().Set("Content-Length", strconv.Itoa(len(head)+base64.StdEncoding.EncodedLen(len(result))+len(tail)))
	c.WriteHeader(status)
	out := bufio.NewWriterSize(c, fair.Small)
	encoder := base64.NewEncoder(base64.StdEncoding, out)
	// An error sticks, and a caller who has gone will ask again.
	_, _ = out.Write(head)
	_, _ = encoder.Write(result)
	_ = encoder.Close()
	_, _ = out.WriteString(tail)
	_ = out.Flush()
	return nil
}
