package service

import (
	"net/url"
	"testing"
)

func TestExportSince(t *testing.T) {
	r := newRig(t, Config{})
	note, err := r.log.Checkpoint(t.Context())
	must(t, err)
	if got := r.want(200, "", "auditor", "GET /v1/export?since="+url.QueryEscape(string(note)), ""); got.get("checkpoint") != string(note) {
		t.Errorf("nothing is new, so the checkpoint should be all: %+v", got)
	}
	r.want(422, "bad_checkpoint", "auditor", "GET /v1/export?since=1", "")
	r.want(400, "since", "auditor", "GET /v1/export?since=", "")
}
