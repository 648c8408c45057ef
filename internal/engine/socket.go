package engine

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/format/syntax"
	"github.com/counterfoil/counterfoil/internal/system/fair"
)

// The process that holds a folder answers the others over HTTP, on a Unix socket in
// the folder. Whoever can open the folder could also read the key, so the socket
// asks for no token.
const (
	socketFile = "socket"
	maxAddress = 100 // the systems allow 104 to 108 bytes
	maxMessage = 128 << 20
	// callerHeader names the guest, and the token that it calls for if it is a service.
	callerHeader = "Counterfoil-Caller"
	// patience is how long a guest waits for a holder that has been stopped.
	patience = time.Minute
	// farewell is how long a closing holder waits for a guest to take its reply.
	farewell = 2 * time.Second
)

// withAddress calls use with a name for dir's socket that fits a socket address,
// however long the folder's path is. On Linux, [disk.Folder.Path] is short already.
func withAddress(dir string, use func(address string) error) error {
	if path := filepath.Join(dir, socketFile); len(path) <= maxAddress {
		return use(path)
	}
	temp, err := os.MkdirTemp("", "cf")
	if err != nil {
		return err
	}
	link := filepath.Join(temp, "d")
	defer func() { _, _ = os.Remove(link), os.Remove(temp) }()
	if err := os.Symlink(dir, link); err != nil {
		return err
	}
	return use(filepath.Join(link, socketFile))
}

// A socket serves a holder's guests.
type socket struct {
	path   string
	server http.Server
	answer func(closing, caller context.Context, call string, message []byte) (any, error)
	// A guest that is suspended in the middle of a large message must not hold up the rest.
	uploads, downloads *fair.Pool
	begun              writes
	closing            context.Context
	stop               context.CancelFunc
}

// listen replaces the socket in dir, so only the holder of the folder's lock may call it.
func listen(dir string, answer func(closing, caller context.Context, call string, message []byte) (any, error)) (*socket, error) {
	s := &socket{path: filepath.Join(dir, socketFile), answer: answer, uploads: fair.NewPool(2, 24<<20), downloads: fair.NewPool(2, syntax.MaxBody)}
	_ = os.Remove(s.path) // left by a holder that was killed
	var listener *net.UnixListener
	err := withAddress(dir, func(address string) (err error) {
		listener, err = net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: address})
		return err
	})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false) // that address may no longer lead here
	if err := os.Chmod(s.path, 0o600); err != nil {
		return nil, errors.Join(err, os.Remove(s.path), listener.Close())
	}
	s.closing, s.stop = context.WithCancel(context.Background())
	limited := fair.Limit(listener, fair.Connections(4))
	s.server = http.Server{Handler: s, ConnContext: limited.ConnContext, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)}
	go func() { _ = s.server.Serve(limited) }() // it ends with Close
	return s, nil
}

func (s *socket) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	done, admitted := fair.Admit(r.Context(), "")
	if !admitted {
		panic(http.ErrAbortHandler) // the guest will ask again
	}
	defer done()
	who := r.Header.Get(callerHeader)
	upload, download := &fair.Lease{Pool: s.uploads, Who: who, Exact: true}, &fair.Lease{Pool: s.downloads, Who: who}
	defer upload.Release()
	defer download.Release()
	message, err := fair.ReadBody(w, r, maxMessage, upload)
	if err != nil || s.begun.enter(r.Context()) != nil {
		panic(http.ErrAbortHandler) // the guest will ask the next holder
	}
	defer s.begun.open.Done()

	reply, err := s.answer(fair.WithLease(s.closing, download), fair.WithLease(r.Context(), download), strings.TrimPrefix(r.URL.Path, "/"), message)
	status := http.StatusOK
	if err != nil {
		status, reply = http.StatusInternalServerError, api.ErrorOf(err)
	}
	data, err := jsonval.Marshal(reply)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	control := http.NewResponseController(w)
	upload.Release()
	if _ = control.SetWriteDeadline(time.Time{}); download.Held() {
		_ = control.SetWriteDeadline(time.Now().Add(fair.Stall))
	}
	defer context.AfterFunc(s.closing, func() { _ = control.SetWriteDeadline(time.Now().Add(farewell)) })()
	w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	w.WriteHeader(status)
	_, _ = w.Write(data) // a guest that has gone will ask again
	_ = control.Flush()
}

// Close replies to every call that it has begun on, and drops the rest. It must
// return before the folder's lock is released. Server.Shutdown is no use here: it
// polls, and waits five seconds for a connection that has sent nothing.
func (s *socket) Close() {
	_ = os.Remove(s.path)
	s.stop()
	s.begun.finish()
	_ = s.server.Close()
}
