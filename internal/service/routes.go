package service

func (s *Server) mountRoutes() {
	s.mount("/", Anyone, noRoute)
	s.mount("GET /metrics", Readers, (*call).metrics)
}
