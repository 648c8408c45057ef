# Reads `go test -json`. Prints each package's line and the output of every test that
# did not pass. Fails if a test failed, if none ran, or, without `--arg skips allowed`, if one was skipped.
foreach (inputs, {Action: "end"}) as $event ({held: {}, passed: 0, failed: false, skipped: []};
  ($event.Package // "") as $package
  | .print = ""
  | if $event.Test == null then
      if $event.Action == "fail" then
        # A test that was still running when its package timed out or crashed.
        .print = ([.held[$package][]?[]] | join("")) | del(.held[$package]) | .failed = true
      elif $event.Output != "PASS\n" then .print = ($event.Output // "")
      else . end
    elif $event.Action == "output" then .held[$package][$event.Test] += [$event.Output]
    elif $event.Action == "pass" then .passed += 1 | del(.held[$package][$event.Test])
    elif $event.Action == "skip" and $ARGS.named.skips == "allowed" then del(.held[$package][$event.Test])
    elif $event.Action == "fail" or $event.Action == "skip" then
      .print = (.held[$package][$event.Test] // [] | join(""))
      | del(.held[$package][$event.Test])
      | if $event.Action == "skip" then .skipped += ["  \($package) \($event.Test)\n"] else . end
    else . end;

  if $event.Action != "end" then .print
  elif .failed then "FAIL: see above\n" | halt_error(1)
  elif .skipped != [] then "FAIL: these tests were skipped:\n\(.skipped | join(""))" | halt_error(1)
  elif .passed == 0 then "FAIL: no test passed\n" | halt_error(1)
  else "\(.passed) tests passed\n" end
)
