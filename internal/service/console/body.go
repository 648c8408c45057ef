package console

import (
	"bytes"
	"encoding/json"
	"fmt"
	"unicode/utf8"
)

const (
	longestIndented = 64 << 10
	longestShown    = 1 << 20
)

// A body is an action's arguments or result, as a page shows it.
type body struct {
	Text string // safe, and whole
	// Instead says why there is no text, and Download is where to get it.
	Instead, Download string
}

func (v *visit) body(owner, digest string) (body, error) {
	data, err := v.log.Body(v.ctx, owner, digest)
	download := "/bodies/" + owner + "/" + digest
	switch {
	case digest == "" || err != nil:
		return body{}, err
	case data == nil:
		return body{Instead: "Not kept. The digest is " + digest + "."}, nil
	case len(data) > longestShown || !utf8.Valid(data):
		return body{Instead: fmt.Sprintf("%s bytes, which are too many to show or are not text.", count(len(data))), Download: download}, nil
	}
	return body{Text: readable(data)}, nil
}

// readable cuts nothing short: an approver signs all of it. JSON that is
// long, or so deep that indenting would swell it, stays as it is.
func readable(data []byte) string {
	var indented bytes.Buffer
	if len(data) > longestIndented || json.Indent(&indented, data, "", "  ") != nil || indented.Len() > 4*longestIndented {
		return lines(string(data))
	}
	return lines(indented.String())
}
