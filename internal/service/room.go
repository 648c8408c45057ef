package service

import (
	"net/url"
	"time"

	"github.com/counterfoil/counterfoil/internal/engine"
)

const (
	// leastStay is how long a log that is in use stays open, however many wait for its slot.
	leastStay = 5 * time.Second
	// These bound how many logs are opened at once for their chores, and how many are closing at
	// once, which takes memory.
	maxVisitors, maxClosers = 8, 4
)

// A room bounds the open logs of one database, or those that are in folders. Each has its
// own, so that a database which has stopped answering holds up no other log.
type room struct {
	slots, visitors, closers chan struct{}       // semaphores: logs that are open, open for chores, closing
	spells                   map[*spell]struct{} // the Host's lock guards it
}

// databaseOf returns what the logs of one database have in common, or "" for a log in a folder.
func databaseOf(dir string) string {
	place, _ := engine.Locate(dir) // opening the log meets the same error
	if u, err := url.Parse(place); err == nil && place != dir {
		return u.Host + u.Path
	}
	return ""
}

// roomOf returns a database's room. The Host's lock must be held.
func (h *Host) roomOf(database string) *room {
	if n := h.config.MaxOpen; h.rooms[database] == nil {
		h.rooms[database] = &room{make(chan struct{}, n), make(chan struct{}, min(maxVisitors, n)), make(chan struct{}, maxClosers), map[*spell]struct{}{}}
	}
	return h.rooms[database]
}

// clear ends a spell for each log that waits for a slot: the one that has been idle
// longest or, if none is idle, the one that has been open longest. So logs take turns,
// and busy ones cannot keep another out. The Host's lock must be held.
func (r *room) clear() {
	for len(r.spells) > cap(r.slots) {
		var idle, oldest *spell
		staying := 0
		for sp := range r.spells {
			if sp.ended {
				continue
			}
			switch staying++; {
			case !sp.open:
			case sp.calls == 0 && (idle == nil || sp.used.Before(idle.used)):
				idle = sp
			case time.Since(sp.opened) >= leastStay && (oldest == nil || sp.opened.Before(oldest.opened)):
				oldest = sp
			}
		}
		if idle == nil {
			idle = oldest
		}
		if staying <= cap(r.slots) || idle == nil {
			return
		}
		idle.end()
	}
}
