package integration

import (
	"maps"
	"strings"
	"testing"
)

// saysHowItStarted begins a program, which then prints "snapshot" first if it came from one.
const saysHowItStarted = `if (require('fs').readFileSync('/proc/self/environ').includes('--snapshot-blob')) console.log('snapshot');` + "\n"

// Each program must end alike in a Node from a snapshot and in one that started anew.
var snapshotPrograms = map[string]string{
	"process": `console.log(Object.getOwnPropertyNames(globalThis).sort().join(), Object.keys(process).sort().join(), process.argv, process.execArgv,
		process.env, process.cwd(), process.listenerCount('warning'), module.paths, require('module').globalPaths, Object.keys(require.cache),
		require.main === module, require('v8').getHeapStatistics().heap_size_limit, require('fs').readFileSync(0, 'utf8'),
		Math.abs(performance.timeOrigin + performance.now() - Date.now()) < 60000);
		const deep = (n) => n ? deep(n - 1) + 1 : 0; console.log(deep(500000)); Promise.reject(new Error('late'))`,
	"children": `require('fs').writeFileSync('child.js', 'console.log(typeof gc)');
		new (require('worker_threads').Worker)("require('child_process').fork('child.js', {execArgv: [...process.execArgv, '--expose-gc']}).on('exit', console.log)", {eval: true})`,
	"loopback": `const server = require('http').createServer((_, reply) => reply.end('hi')).listen(0, async () => {
		console.log(await (await fetch('http://127.0.0.1:' + server.address().port)).text(), (await import('path')).sep); process.exit(3) })`,
}

func TestNodeFromASnapshotEndsAsAStartedOne(t *testing.T) {
	t.Parallel()
	h := newHome(t, "javascript")
	anew, warm := h.startBatch("--parallel", "1", "--no-fork"), h.startBatch("--parallel", "1")
	program := func(code string) fields {
		return fields{"language": "javascript", "code": saysHowItStarted + code, "args": []string{"a", ""}, "stdin": "line\n"}
	}
	// The first job could spoil only its own files.
	warm.run(program(`try { require('fs').writeFileSync('/dev/hutch/node-0.snapshot', '') } catch (error) { console.log(error.code) }`)).expect(t, want{"stdout": "EROFS\n"})
	for name, code := range snapshotPrograms {
		started, loaded := anew.run(program(code)), warm.run(program(code))
		if loaded.Stdout != "snapshot\n"+started.Stdout {
			t.Errorf("%s: stdout\nstarted: %s\nloaded:  %s", name, started.Stdout, loaded.Stdout)
		}
		for _, field := range []string{"status", "exit_code", "stderr", "files", "denied"} {
			if want, got := shown(started.at(field)), shown(loaded.at(field)); want != got {
				t.Errorf("%s: %s\nstarted: %s\nloaded:  %s", name, field, want, got)
			}
		}
	}

	draw := program("console.log(Math.random())")
	if first, second := warm.run(draw).Stdout, warm.run(draw).Stdout; first == second || !strings.HasPrefix(first, "snapshot\n0.") {
		t.Errorf("two jobs drew %q and %q", first, second)
	}
	for name, more := range map[string]fields{
		"options":      {"env": fields{"NODE_OPTIONS": "--max-old-space-size=99"}},
		"other limits": {"limits": fields{"memory": "300m"}},
		"setup":        {"setup": []string{"true"}},
		"system file":  {"files": []fields{{"path": "/usr/local/bin/other", "content": "x"}}},
	} {
		j := program("console.log('ran')")
		j["id"] = name
		maps.Copy(j, more)
		warm.run(j).expect(t, want{"stdout": "ran\n"})
	}
}
