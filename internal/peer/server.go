package peer

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// farewell is how long a closing server waits for a caller to take its reply.
const farewell = 2 * time.Second

// A Server answers on a folder's socket.
type Server struct {
	path     string
	listener *net.UnixListener
	answer   func(closing context.Context, call Message) Message

	closing context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
}

// Listen replaces the socket in dir, so only the holder of its lock may call it.
func Listen(dir string, answer func(closing context.Context, call Message) Message) (*Server, error) {
	s := &Server{path: filepath.Join(dir, socketFile), answer: answer}
	_ = os.Remove(s.path) // left by a holder that was killed
	err := withAddress(dir, func(address string) (err error) {
		s.listener, err = net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: address})
		return err
	})
	if err != nil {
		return nil, err
	}
	s.listener.SetUnlinkOnClose(false) // that address may no longer lead here
	s.closing, s.stop = context.WithCancel(context.Background())
	if err := os.Chmod(s.path, 0o600); err != nil {
		s.Close()
		return nil, err
	}
	s.running.Go(s.accept)
	return s, nil
}

func (s *Server) accept() {
	for {
		switch c, err := s.listener.Accept(); {
		case err == nil:
			s.running.Go(func() { s.serve(newConn(c)) })
		case errors.Is(err, net.ErrClosed):
			return
		default: // out of descriptors, for now
			time.Sleep(50 * time.Millisecond)
		}
	}
}

func (s *Server) serve(c *conn) {
	defer func() { _ = c.Close() }()
	defer context.AfterFunc(s.closing, func() {
		_, _ = c.SetReadDeadline(time.Now()), c.SetWriteDeadline(time.Now().Add(farewell))
	})()
	for {
		call, err := c.receive()
		if err != nil {
			return
		}
		reply := s.answer(s.closing, call)
		if s.closing.Err() != nil { // the answer may have taken longer than the farewell
			_ = c.SetWriteDeadline(time.Now().Add(farewell))
		}
		if c.send(reply) != nil {
			return
		}
	}
}

// Close replies to every call that it has begun on, and drops the rest unread.
// It must return before the folder's lock is released.
func (s *Server) Close() {
	_, _ = os.Remove(s.path), s.listener.Close()
	s.stop()
	s.running.Wait()
}
