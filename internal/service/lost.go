package service

import (
	"net/http"
	"strings"
)

// HandleLost has h answer a browser that asks for a page with no route. A program still gets JSON.
func (s *Server) HandleLost(h http.Handler) {
	forPrograms := s.fallback
	s.fallback = func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet || !strings.Contains(r.Header.Get("Accept"), "text/html") {
			forPrograms(w, r)
			return
		}
		s.run(w, r, "/", routeOf(h))
	}
}
