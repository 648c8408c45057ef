// Package peer carries calls to the process that holds a log, over a socket in
// the log's folder. Whoever can open that folder could also read the key, so the
// socket asks for nothing more.
package peer

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"time"
)

const (
	socketFile = "socket"
	maxAddress = 100 // the systems allow 104 to 108 bytes
	maxMessage = 128 << 20
	// patience is how long either side waits for one that has been stopped.
	patience = time.Minute
)

// A Message is a call or a reply. It travels as the number of its parts, and
// then the length and bytes of each.
type Message [][]byte

var errTooLarge = errors.New("the message is past the limit of 128 MiB")

func (m Message) size() (n int) {
	for _, part := range m {
		n += len(part) + 1
	}
	return n
}

// A conn carries one call at a time.
type conn struct {
	net.Conn
	in  *bufio.Reader
	out *bufio.Writer
}

func newConn(c net.Conn) *conn { return &conn{c, bufio.NewReader(c), bufio.NewWriter(c)} }

func (c *conn) send(m Message) error {
	_, _ = c.out.Write(binary.AppendUvarint(c.out.AvailableBuffer(), uint64(len(m)))) // an error sticks
	for _, part := range m {
		_, _ = c.out.Write(binary.AppendUvarint(c.out.AvailableBuffer(), uint64(len(part))))
		_, _ = c.out.Write(part)
	}
	return c.out.Flush()
}

func (c *conn) receive() (m Message, err error) {
	parts, err := binary.ReadUvarint(c.in)
	for room := uint64(maxMessage); err == nil && uint64(len(m)) < parts; {
		var size uint64
		if size, err = binary.ReadUvarint(c.in); err != nil {
			break
		}
		if size >= room {
			return nil, errTooLarge
		}
		m, room = append(m, make([]byte, size)), room-size-1
		_, err = io.ReadFull(c.in, m[len(m)-1])
	}
	return m, err
}

// withAddress calls use with a name for dir's socket that fits a socket address,
// however long the folder's path is.
func withAddress(dir string, use func(address string) error) error {
	if path := filepath.Join(dir, socketFile); len(path) <= maxAddress {
		return use(path)
	}
	if runtime.GOOS == "linux" {
		folder, err := os.Open(dir)
		if err != nil {
			return err
		}
		defer func() { _ = folder.Close() }()
		return use(fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), socketFile))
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
