package mcp

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/mcp/toolrule"
	"github.com/counterfoil/counterfoil/receipt"
)

const (
	relatedTask = "io.modelcontextprotocol/related-task"
	localTTL    = 10 * time.Minute
)

// taskID returns the id in a task handle of revision 2025-11-25 or of the later extension.
func taskID(result object) string {
	if result.Text("resultType") == "task" && result.Has("taskId") {
		return result.Text("taskId")
	}
	return result.Child("task").Text("taskId")
}

// askTask relays a question about a task, and takes the outcome from the answer.
func (p *proxy) askTask(r *request) reply {
	params, err := jsonval.ParseObject(r.params)
	if err = cmp.Or(err, params.Exact("taskId")); err != nil {
		return failure(codeInvalidParams, "%v", err)
	}
	id := params.Text("taskId")
	known, _ := p.tasks.Load(id)
	if local, ok := known.(*localTask); ok {
		return local.answer(r.method)
	}
	out := p.exchange(r, ownRequest(r.method, r.params), nil)
	a, ok := known.(*attempt)
	switch {
	case !ok || out.lost != nil: // the task goes on, and the client can ask again
	case r.method == "tasks/result" && out.fault != nil:
		// The error may be about the question, such as a task that has expired.
		p.settle(a, chain.Outcome{Status: receipt.Unknown, Code: "task_error", Reason: out.text()})
	case r.method == "tasks/result":
		defer p.tasks.Delete(id)
		return p.conclude(a, out)
	case r.method == "tasks/cancel" && out.fault == nil:
		p.settle(a, a.judge(reply{lost: errCancelled}))
	case r.method == "tasks/get":
		if result := p.noteTask(id, jsonval.AsObject(out.result)); result != nil {
			return reply{result: jsonval.Encode(jsonval.AsObject(out.result).With("result", result))}
		}
	}
	return out
}

// noteTask records what a task's status says of its attempt. If the status holds
// the tool's result, it returns that as the model should see it.
func (p *proxy) noteTask(id string, task object) json.RawMessage {
	known, _ := p.tasks.Load(id)
	a, ok := known.(*attempt)
	if !ok {
		return nil
	}
	var out reply
	switch status := task.Text("status"); {
	case status == "completed" && task.Has("result"):
		out.result = task.Get("result")
	case status == "failed" && task.Has("error"):
		out.fault = task.Get("error")
	case status == "failed" || status == "cancelled": // a result may yet say more
		p.settle(a, chain.Outcome{Status: receipt.Unknown, Code: "task_" + status, Reason: task.Text("statusMessage")})
		return nil
	default:
		return nil
	}
	defer p.tasks.Delete(id)
	return p.conclude(a, out).result
}

// A localTask holds a replay or a refusal for a client of revision 2025-11-25
// that asked for a task, and so can take nothing else.
type localTask struct{ status, result object }

func (p *proxy) newLocalTask(result object) (handle object) {
	id, now := "counterfoil-"+rand.Text(), time.Now().UTC().Format(time.RFC3339)
	// Even a refusal is "completed": clients do not fetch the result of a failed task.
	status := object{}.With("taskId", id).With("status", "completed").
		With("createdAt", now).With("lastUpdatedAt", now).With("ttl", localTTL.Milliseconds())
	if notes := toolrule.Texts(result); result.Child("_meta").Has("counterfoil/status") && len(notes) > 0 {
		status = status.With("statusMessage", notes[len(notes)-1])
	}
	p.tasks.Store(id, &localTask{status, withMeta(result, relatedTask, object{}.With("taskId", id))})
	time.AfterFunc(localTTL, func() { p.tasks.Delete(id) })
	return object{}.With("task", status)
}

func (t *localTask) answer(method string) reply {
	switch method {
	case "tasks/get":
		return reply{result: jsonval.Encode(t.status)}
	case "tasks/result":
		return reply{result: jsonval.Encode(t.result)}
	}
	return failure(codeInvalidParams, "the task has already ended")
}
