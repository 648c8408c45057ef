package fair

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"time"
)

// Stall is how long a peer that holds room may go without sending or taking a byte.
// It is a variable so that tests can shorten it.
var Stall = 20 * time.Second

// transferTime bounds a whole transfer that holds room, however steadily it trickles.
const transferTime = 2 * time.Minute

func nextDeadline(end time.Time) time.Time {
	if next := time.Now().Add(Stall); next.Before(end) {
		return next
	}
	return end
}

// ReadBody reads a request's body. Past Small, it first waits for room in a lease, which
// the caller releases. Past the limit, its error is an [http.MaxBytesError].
func ReadBody(w http.ResponseWriter, r *http.Request, limit int64, room *Lease) ([]byte, error) {
	size := r.ContentLength
	if size > limit {
		return nil, &http.MaxBytesError{Limit: limit}
	}
	source := http.MaxBytesReader(w, r.Body, limit)
	data := bytes.NewBuffer(make([]byte, 0, min(max(size, 0), Small)+bytes.MinRead))
	if _, err := data.ReadFrom(io.LimitReader(source, Small+1)); err != nil || data.Len() <= Small {
		return data.Bytes(), err
	}
	control := http.NewResponseController(w)
	defer func() { _ = control.SetReadDeadline(time.Time{}) }()
	_ = control.SetReadDeadline(time.Time{}) // the wait is not the sender's fault
	if size < 0 {
		size = limit // of which it may yet send all
	}
	if err := room.Take(r.Context(), size); err != nil {
		return nil, err
	}
	data.Grow(int(max(r.ContentLength-Small, 0)) + bytes.MinRead)
	_, err := data.ReadFrom(&pacedReader{source, control, time.Now().Add(transferTime)})
	return data.Bytes(), err
}

type pacedReader struct {
	io.Reader
	control *http.ResponseController
	end     time.Time
}

func (r *pacedReader) Read(p []byte) (int, error) {
	_ = r.control.SetReadDeadline(nextDeadline(r.end))
	return r.Reader.Read(p)
}

// Paced returns a writer for a reply that holds room. It fails if the peer stops reading.
func Paced(w http.ResponseWriter) io.Writer {
	return &pacedWriter{w, http.NewResponseController(w), time.Now().Add(transferTime)}
}

type pacedWriter struct {
	io.Writer
	control *http.ResponseController
	end     time.Time
}

func (w *pacedWriter) Write(p []byte) (written int, err error) {
	for part := range slices.Chunk(p, Small) {
		_ = w.control.SetWriteDeadline(nextDeadline(w.end))
		n, err := w.Writer.Write(part)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}
