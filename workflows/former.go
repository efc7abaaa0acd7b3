package workflows

import "context"

// All of this file goes once cmd uses Server.

type Activities = Server

func Serve(ctx context.Context, s *Server) error { return s.Serve(ctx) }
